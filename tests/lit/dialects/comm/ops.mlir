// RUN: %roundtrip
// RUN: bcast-opt %s -p ub-assign-buffers,ub-assign-addresses -t ascendc | FileCheck %s --check-prefix=CPP

// CPP: __global__ __schedmode__(1) __mix__(0, 1) void f_kernel(
func.func @f(%ring: !comm.ring, %x: !ub.gm<f32>, %there: !comm.remote<f32>, %words: !ub.gm<i64>, %shared: !comm.remote<i64>) attributes {ub.kernel} {
  %c0 = arith.constant 0 : index
  %c8 = arith.constant 8 : index
  %stage = ub.tile : !comm.stage<8xf32>
  %scratch = ub.tile : !ub.tile<512xui8>
  %hcomm, %started = comm.init %scratch : !ub.tile<512xui8>
  %is_up = comm.check %started in %ring
  %rank = comm.rank %ring
  %world = comm.world_size %ring
  %launch = comm.launch_number %ring
  // CHECK: %next = comm.channel %ring offset -1 number %c0
  // CPP: next = bcast::ChannelTo(ring, ring.rank - 1, 0);
  %next = comm.channel %ring offset -1 number %c0
  // CHECK: %first = comm.channel %ring rank 0 number %c0
  // CPP: first = bcast::ChannelTo(ring, 0, 0);
  %first = comm.channel %ring rank 0 number %c0
  // CHECK: comm.read %hcomm, %next, %there[%c0] to %stage[%c0] count %c8 {deferred} : !comm.stage<8xf32>, !comm.remote<f32>
  // CPP: hcomm.ReadNbi<false>(next, bcast::At(stage_stage, 0),
  %s0 = comm.read %hcomm, %next, %there[%c0] to %stage[%c0] count %c8 {deferred} : !comm.stage<8xf32>, !comm.remote<f32>
  %ok0 = comm.check %s0 in %ring
  // CHECK: comm.commit %hcomm, %next
  // CPP: hcomm.Commit(next)
  %s1 = comm.commit %hcomm, %next
  %ok1 = comm.check %s1 in %ring
  // CHECK: comm.drain %hcomm, %next frees %stage : !comm.stage<8xf32>
  // CPP: hcomm.Drain(next)
  %s2 = comm.drain %hcomm, %next frees %stage : !comm.stage<8xf32>
  %ok2 = comm.check %s2 in %ring
  // CHECK: comm.write %hcomm, %next, %x[%c0] to %there[%c8] count %c8 : !ub.gm<f32>, !comm.remote<f32>
  // CPP: hcomm.WriteNbi(next, bcast::At(there_ptr, 8),
  %s3 = comm.write %hcomm, %next, %x[%c0] to %there[%c8] count %c8 : !ub.gm<f32>, !comm.remote<f32>
  %ok3 = comm.check %s3 in %ring
  // CHECK: comm.write_notify %hcomm, %next, %words[%c0] to %shared[%c0] count %c8 then %rank at %c8 : !ub.gm<i64>, !comm.remote<i64>
  // CPP: hcomm.WriteWithNotifyNbi(next, bcast::At(shared_ptr, 0),
  %s4 = comm.write_notify %hcomm, %next, %words[%c0] to %shared[%c0] count %c8 then %rank at %c8 : !ub.gm<i64>, !comm.remote<i64>
  %ok4 = comm.check %s4 in %ring
  // CHECK: comm.fetch_add %hcomm, %first, %shared[%c0] by %world to %words[%c8] : !ub.gm<i64>, !comm.remote<i64>
  // CPP: hcomm.AtomicFAA<int64_t>(first, bcast::At(shared_ptr, 0),
  %s5 = comm.fetch_add %hcomm, %first, %shared[%c0] by %world to %words[%c8] : !ub.gm<i64>, !comm.remote<i64>
  %ok5 = comm.check %s5 in %ring
  // CHECK: comm.compare_swap %hcomm, %first, %shared[%c0] if %c0 then %c8 to %words[%c8] {deferred} : !ub.gm<i64>, !comm.remote<i64>
  // CPP: hcomm.AtomicCAS<int64_t, false>(first,
  %s6 = comm.compare_swap %hcomm, %first, %shared[%c0] if %c0 then %c8 to %words[%c8] {deferred} : !ub.gm<i64>, !comm.remote<i64>
  %ok6 = comm.check %s6 in %ring
  // CHECK: comm.await %words[%c8] reaching %launch in %ring
  // CPP: bcast::Await(ring, words_gm.GetPhyAddr(8), ring.launchNumber)
  %s7 = comm.await %words[%c8] reaching %launch in %ring
  %ok7 = comm.check %s7 in %ring
  // CHECK: comm.peer_status %words[%c0]
  // CPP: ReadGmByPassDCache(words_gm.GetPhyAddr(0)) != 0
  %s8 = comm.peer_status %words[%c0]
  %ok8 = comm.check %s8 in %ring
  // CHECK: comm.promise 0 rank 2 after 4
  comm.promise 0 rank 2 after 4
  // CHECK: comm.digest %ring
  %digest = comm.digest %ring
  // CHECK: comm.match %words[%c8] with %digest
  // CPP: ReadGmByPassDCache(words_gm.GetPhyAddr(8)) != ring.digest
  %s9 = comm.match %words[%c8] with %digest
  %ok9 = comm.check %s9 in %ring
  // CHECK: comm.sync_all
  // CPP: SyncAll<true>();
  comm.sync_all
  func.return
}
