// RUN: %roundtrip

// CHECK-LABEL: @work
func.func @work(%n: index, %gm: !ub.gm<f16>) {
  %b = ub.buffer 64 bytes {memory = "L0A"}
  %x = ub.tile in %b : !ub.tile<32xf16>
  // CHECK: pipe.for %i to %n attributes {max_versions = 4 : i64}
  pipe.for %i to %n attributes {max_versions = 4} {
    // CHECK-NEXT: pipe.work S latency 1 hold 0{{$}}
    pipe.work S latency 1 hold 0
    // CHECK-NEXT: pipe.work MTE1 latency 9 hold 2 writes(%x : !ub.tile<32xf16>)
    pipe.work MTE1 latency 9 hold 2 writes(%x : !ub.tile<32xf16>)
    // CHECK-NEXT: pipe.work FIX latency 7 hold 3 reads(%x, %gm : !ub.tile<32xf16>, !ub.gm<f16>) writes(%gm : !ub.gm<f16>)
    pipe.work FIX latency 7 hold 3 reads(%x, %gm : !ub.tile<32xf16>, !ub.gm<f16>) writes(%gm : !ub.gm<f16>)
  }
  func.return
}
