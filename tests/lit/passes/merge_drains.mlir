// RUN: bcast-opt %s -p comm-merge-drains | FileCheck %s

// CHECK-LABEL: @one_for_each_task
// CHECK-NOT: comm.drain
// CHECK-COUNT-3: comm.read
// CHECK: %d2 = comm.drain %hcomm, %next frees %x
// CHECK-NOT: comm.drain
func.func @one_for_each_task(%ring: !comm.ring, %x: !ub.gm<f32>, %there: !comm.remote<f32>) {
  %c0 = arith.constant 0 : index
  %c8 = arith.constant 8 : index
  %next = comm.channel %ring offset 1 number %c0
  %scratch = ub.tile : !ub.tile<512xui8>
  %hcomm, %started = comm.init %scratch : !ub.tile<512xui8>
  %is_up = comm.check %started in %ring
  %s0 = comm.read %hcomm, %next, %there[%c0] to %x[%c0] count %c8 : !ub.gm<f32>, !comm.remote<f32>
  %ok0 = comm.check %s0 in %ring
  %d0 = comm.drain %hcomm, %next frees %x : !ub.gm<f32>
  %over0 = comm.check %d0 in %ring
  %s1 = comm.read %hcomm, %next, %there[%c0] to %x[%c0] count %c8 : !ub.gm<f32>, !comm.remote<f32>
  %ok1 = comm.check %s1 in %ring
  %d1 = comm.drain %hcomm, %next
  %over1 = comm.check %d1 in %ring
  %s2 = comm.read %hcomm, %next, %there[%c0] to %x[%c0] count %c8 : !ub.gm<f32>, !comm.remote<f32>
  %ok2 = comm.check %s2 in %ring
  %d2 = comm.drain %hcomm, %next
  %over2 = comm.check %d2 in %ring
  func.return
}

// CHECK-LABEL: @the_data_is_used_between
// CHECK: %d0 = comm.drain
// CHECK: %d1 = comm.drain
func.func @the_data_is_used_between(%ring: !comm.ring, %x: !ub.gm<f32>, %there: !comm.remote<f32>) {
  %c0 = arith.constant 0 : index
  %c8 = arith.constant 8 : index
  %next = comm.channel %ring offset 1 number %c0
  %scratch = ub.tile : !ub.tile<512xui8>
  %hcomm, %started = comm.init %scratch : !ub.tile<512xui8>
  %is_up = comm.check %started in %ring
  %s0 = comm.read %hcomm, %next, %there[%c0] to %x[%c0] count %c8 : !ub.gm<f32>, !comm.remote<f32>
  %ok0 = comm.check %s0 in %ring
  %d0 = comm.drain %hcomm, %next
  %over0 = comm.check %d0 in %ring
  %value = ub.read_scalar %x : f32
  %s1 = comm.read %hcomm, %next, %there[%c0] to %x[%c0] count %c8 : !ub.gm<f32>, !comm.remote<f32>
  %ok1 = comm.check %s1 in %ring
  %d1 = comm.drain %hcomm, %next
  %over1 = comm.check %d1 in %ring
  func.return
}

// CHECK-LABEL: @another_channel_follows
// CHECK: %d0 = comm.drain
// CHECK: %d1 = comm.drain
func.func @another_channel_follows(%ring: !comm.ring, %x: !ub.gm<f32>, %there: !comm.remote<f32>) {
  %c0 = arith.constant 0 : index
  %c8 = arith.constant 8 : index
  %next = comm.channel %ring offset 1 number %c0
  %scratch = ub.tile : !ub.tile<512xui8>
  %hcomm, %started = comm.init %scratch : !ub.tile<512xui8>
  %is_up = comm.check %started in %ring
  %other = comm.channel %ring offset 2 number %c0
  %s0 = comm.read %hcomm, %next, %there[%c0] to %x[%c0] count %c8 : !ub.gm<f32>, !comm.remote<f32>
  %ok0 = comm.check %s0 in %ring
  %d0 = comm.drain %hcomm, %next
  %over0 = comm.check %d0 in %ring
  %s1 = comm.read %hcomm, %other, %there[%c0] to %x[%c0] count %c8 : !ub.gm<f32>, !comm.remote<f32>
  %ok1 = comm.check %s1 in %ring
  %d1 = comm.drain %hcomm, %next
  %over1 = comm.check %d1 in %ring
  func.return
}

// CHECK-LABEL: @its_result_decides_something
// CHECK: %d0 = comm.drain
// CHECK: %d1 = comm.drain
func.func @its_result_decides_something(%ring: !comm.ring, %x: !ub.gm<f32>, %there: !comm.remote<f32>) {
  %c0 = arith.constant 0 : index
  %c8 = arith.constant 8 : index
  %next = comm.channel %ring offset 1 number %c0
  %scratch = ub.tile : !ub.tile<512xui8>
  %hcomm, %started = comm.init %scratch : !ub.tile<512xui8>
  %is_up = comm.check %started in %ring
  %s0 = comm.read %hcomm, %next, %there[%c0] to %x[%c0] count %c8 : !ub.gm<f32>, !comm.remote<f32>
  %ok0 = comm.check %s0 in %ring
  %d0 = comm.drain %hcomm, %next
  %over0 = comm.check %d0 in %ring
  %both = arith.andi %over0, %ok0 : i1
  %d1 = comm.drain %hcomm, %next
  %over1 = comm.check %d1 in %ring
  scf.if %both {
    comm.sync_all
  }
  func.return
}
