// RUN: bcast-opt %examples/schedules/toy.mlir -p pipe-modulo-schedule | FileCheck %s
// RUN: bcast-opt %examples/schedules/toy.mlir -p 'pipe-modulo-schedule{max-versions=1}' \
// RUN:   | FileCheck %s --check-prefix=ONE
// RUN: bcast-opt %examples/schedules/toy.mlir -p pipe-modulo-schedule \
// RUN:   | bcast-opt -p pipe-insert-sync,pipe-expand-schedule | FileCheck %s --check-prefix=EXPANDED

// CHECK: %A_l1 = ub.buffer 1000 bytes {{.*}}versions = 2
// CHECK: ii = 28 : i64, ii_bound = 28
// CHECK: %loadA = {{.*}}start = 0
// CHECK: %l1_to_l0 = {{.*}}start = 40
// CHECK: %cube = {{.*}}start = 55
// CHECK: %l0c_to_gm = {{.*}}start = 85

// ONE: %A_l1 = ub.buffer 1000 bytes {memory = "L1"}
// ONE: ii = 55 : i64, ii_bound = 55

// EXPANDED: %slot = arith.remsi %i, %c2
// EXPANDED: %[[A:.*]] = ub.version %a[%slot]
// EXPANDED: writes(%[[A]] :
// EXPANDED: reads(%[[A]] :
// EXPANDED: pipe.work M
// EXPANDED: pipe.work FIX
// EXPANDED: pipe.event WAR %l1_to_l0 -> %loadA distance 2
