// RUN: bcast-opt %s --split-input-file --verify-diagnostics

func.func @negative_latency() {
  // expected-error @+1 {{the latency and the hold must be 0 to 1000000000}}
  pipe.work V latency -1 hold 1
  func.return
}

// -----

func.func @buffer_for_tile() {
  %b = ub.buffer 64 bytes
  // expected-error @+1 {{!ub.buffer}}
  pipe.work V latency 1 hold 1 reads(%b : !ub.buffer)
  func.return
}

// -----

func.func @other_pipe(%n: index) {
  pipe.for %i to %n {
    // expected-error @+1 {{runs on M, but pipe.work on V}}
    %t = pipe.task M { pipe.work V latency 1 hold 1 }
  }
  func.return
}

// -----

func.func @no_versions(%n: index) {
  // expected-error @+1 {{'max_versions' must be at least 1}}
  pipe.for %i to %n attributes {max_versions = 0} {
    pipe.work V latency 1 hold 1
  }
  func.return
}
