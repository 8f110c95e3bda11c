// RUN: bcast-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: !ub.tile<832xf32>, %y: !ub.tile<8xf32>, %n: index) {
  %c8 = arith.constant 8 : index
  %c101 = arith.constant 101 : index
  %c104 = arith.constant 104 : index
  // expected-error @+1 {{expected the kind sum, max or min}}
  ub.reduce_rows "any" %x to %y rows %c8 columns %c101 pitch %c104 as f32 : !ub.tile<832xf32>, !ub.tile<8xf32>
  func.return
}

// -----

func.func @f(%x: !ub.tile<832xf32>, %y: !ub.tile<8xf32>, %n: index) {
  %c8 = arith.constant 8 : index
  %c101 = arith.constant 101 : index
  %c104 = arith.constant 104 : index
  // expected-error @+1 {{reduces f32 or i32, and not f16}}
  ub.reduce_rows "sum" %x to %y rows %c8 columns %c101 pitch %c104 as f16 : !ub.tile<832xf32>, !ub.tile<8xf32>
  func.return
}

// -----

func.func @f(%x: !ub.tile<832xf32>, %y: !ub.tile<8xf32>, %n: index) {
  %c8 = arith.constant 8 : index
  %c101 = arith.constant 101 : index
  %c104 = arith.constant 104 : index
  // expected-error @+1 {{does not start each row on a 32-byte block}}
  ub.reduce_rows "sum" %x to %y rows %c8 columns %c101 pitch %c101 as f32 : !ub.tile<832xf32>, !ub.tile<8xf32>
  func.return
}

// -----

func.func @f(%x: !ub.tile<832xf32>, %y: !ub.tile<8xf32>, %n: index) {
  %c8 = arith.constant 8 : index
  %c101 = arith.constant 101 : index
  %c104 = arith.constant 104 : index
  // expected-error @+1 {{works on 101 elements, but its tile holds 8}}
  ub.reduce_columns "sum" %x to %y rows %c8 columns %c101 pitch %c104 as f32 : !ub.tile<832xf32>, !ub.tile<8xf32>
  func.return
}

// -----

func.func @f(%x: !ub.tile<832xf32>, %y: !ub.tile<8xf32>, %n: index) {
  %c8 = arith.constant 8 : index
  %c101 = arith.constant 101 : index
  %c104 = arith.constant 104 : index
  // expected-error @+1 {{only a single row can be reduced in place}}
  ub.reduce_rows "sum" %x to %x rows %c8 columns %c101 pitch %c104 as f32 : !ub.tile<832xf32>, !ub.tile<832xf32>
  func.return
}

// -----

builtin.module attributes {bcast.format_version = 2, bcast.target = #bcast.target<name = "ascend910b">} {
  func.func @f(%x: !ub.tile<832xf32>, %y: !ub.tile<8xf32>, %n: index) {
    %c8 = arith.constant 8 : index
    %c101 = arith.constant 101 : index
    %c104 = arith.constant 104 : index
    // expected-error @+1 {{on ascend910b it takes a scratch tile}}
    ub.reduce_rows "sum" %x to %y rows %c8 columns %c101 pitch %c104 as f32 : !ub.tile<832xf32>, !ub.tile<8xf32>
    func.return
  }
}

// -----

func.func @f(%x: !ub.tile<832xf32>, %y: !ub.tile<8xf32>, %n: index) {
  %c8 = arith.constant 8 : index
  %c101 = arith.constant 101 : index
  %c104 = arith.constant 104 : index
  %totals = ub.tile : !ub.tile<32xf32>
  // expected-error @+1 {{its tiles must be 'carried'}}
  ub.accumulate "sum" %y with %totals count %c8 piece %n of %n as f32 : !ub.tile<8xf32>, !ub.tile<32xf32>
  func.return
}

// -----

func.func @f(%x: !ub.tile<832xf32>, %y: !ub.tile<8xf32>, %n: index) {
  %c8 = arith.constant 8 : index
  %c101 = arith.constant 101 : index
  %c104 = arith.constant 104 : index
  %b0 = ub.buffer 32 bytes {versions = 2}
  // expected-error @+1 {{a 'carried' tile needs a buffer of its own, with one version}}
  %sums = ub.tile in %b0 carried : !ub.tile<8xf32>
  func.return
}

// -----

func.func @f(%x: !ub.tile<64xf32>, %table: !ub.tile<512xf32>, %row: index) {
  %c9 = arith.constant 9 : index
  // expected-error @+1 {{a row holds 8 elements, and not 9}}
  ub.append %x to %table count %c9 row %row : !ub.tile<64xf32>, !ub.tile<512xf32>
  func.return
}

// -----

func.func @f(%x: tensor<8xf32>) {
  %m = bcast.all_reduce "max" %x pair 0 : tensor<8xf32> to tensor<8xf32>
  // expected-error @+1 {{a sum of deviations needs an earlier sum of the same pair}}
  %s = bcast.all_reduce "sum" %m pair 0 of "deviations" : tensor<8xf32> to tensor<8xf32>
  func.return
}
