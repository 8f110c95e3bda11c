// RUN: bcast-opt %s --split-input-file --verify-diagnostics | filecheck %s

builtin.module attributes {bcast.format_version = 2, bcast.target = #bcast.target<name = "ascend910b">} {
  func.func @spread(%n: index, %flag: i1, %box: !ub.axes<2>) attributes {ub.kernel} {
    %c8 = arith.constant 8 : index
    %true = arith.constant true
    %small = ub.tile : !ub.tile<8xf32>
    %full = ub.tile : !ub.tile<64xf32>
    %scratch = ub.tile : !ub.tile<64xf32>
    // CHECK: ub.repeat %small to %full rows %n columns %c8 pitch %c8 down %flag across %true :
    ub.repeat %small to %full rows %n columns %c8 pitch %c8 down %flag across %true : !ub.tile<8xf32>, !ub.tile<64xf32>
    // CHECK: ub.repeat %small to %full using %scratch : !ub.tile<64xf32> rows %n
    ub.repeat %small to %full using %scratch : !ub.tile<64xf32> rows %n columns %c8 pitch %c8 down %flag across %flag : !ub.tile<8xf32>, !ub.tile<64xf32>
    // CHECK: ub.gather %small to %full using %scratch : !ub.tile<64xf32> sizes %box strides %box
    ub.gather %small to %full using %scratch : !ub.tile<64xf32> sizes %box strides %box : !ub.axes<2>, !ub.tile<8xf32>, !ub.tile<64xf32>
    // CHECK: ub.compute_rows "add" %full, %small to %full rows %n columns %c8 pitch %c8 down %true, %flag across %true, %true :
    ub.compute_rows "add" %full, %small to %full rows %n columns %c8 pitch %c8 down %true, %flag across %true, %true : (!ub.tile<64xf32>, !ub.tile<8xf32>) -> !ub.tile<64xf32>
    // CHECK: %offset, %span = ub.footprint %box sizes %box strides %box : !ub.axes<2>
    %offset, %span = ub.footprint %box sizes %box strides %box : !ub.axes<2>
    func.return
  }
}

// -----

func.func @no_scratch(%n: index, %flag: i1) attributes {ub.kernel} {
  %small = ub.tile : !ub.tile<8xf32>
  %full = ub.tile : !ub.tile<64xf32>
  // expected-error @+1 {{needs scratch}}
  ub.repeat %small to %full rows %n columns %n pitch %n down %flag across %flag : !ub.tile<8xf32>, !ub.tile<64xf32>
  func.return
}

// -----

func.func @unpadded(%flag: i1) attributes {ub.kernel} {
  %c4 = arith.constant 4 : index
  %c5 = arith.constant 5 : index
  %scratch = ub.tile : !ub.tile<64xf32>
  %true = arith.constant true
  %small = ub.tile : !ub.tile<8xf32>
  %full = ub.tile : !ub.tile<64xf32>
  // expected-error @+1 {{a pitch of 5 does not start each row on a 32-byte block}}
  ub.repeat %small to %full using %scratch : !ub.tile<64xf32> rows %c5 columns %c4 pitch %c5 down %flag across %true : !ub.tile<8xf32>, !ub.tile<64xf32>
  func.return
}

// -----

func.func @bytes(%box: !ub.axes<2>) attributes {ub.kernel} {
  %small = ub.tile : !ub.tile<8xi8>
  %full = ub.tile : !ub.tile<64xi8>
  %scratch = ub.tile : !ub.tile<64xi8>
  // expected-error @+1 {{cannot broadcast 1-byte elements in UB}}
  ub.gather %small to %full using %scratch : !ub.tile<64xi8> sizes %box strides %box : !ub.axes<2>, !ub.tile<8xi8>, !ub.tile<64xi8>
  func.return
}

// -----

builtin.module attributes {bcast.format_version = 2, bcast.target = #bcast.target<name = "ascend910b">} {
  func.func @over_its_row(%n: index) attributes {ub.kernel} {
    %c5 = arith.constant 5 : index
    %true = arith.constant true
    %false = arith.constant false
    %b0 = ub.buffer 256 bytes
    %row = ub.tile in %b0 : !ub.tile<64xf32>
    %x = ub.tile : !ub.tile<64xf32>
    // expected-error @+1 {{the output cannot share the buffer of a broadcast source}}
    ub.compute_rows "add" %x, %row to %row rows %n columns %n pitch %n down %true, %false across %true, %true : (!ub.tile<64xf32>, !ub.tile<64xf32>) -> !ub.tile<64xf32>
    func.return
  }
}

// -----

builtin.module attributes {bcast.format_version = 2, bcast.target = #bcast.target<name = "ascend910b">} {
  func.func @packed_rows(%n: index) attributes {ub.kernel} {
    %c5 = arith.constant 5 : index
    %true = arith.constant true
    %false = arith.constant false
    %b0 = ub.buffer 256 bytes
    %row = ub.tile in %b0 : !ub.tile<64xf32>
    %x = ub.tile : !ub.tile<64xf32>
    // expected-error @+1 {{a pitch of 5 does not start each row on a 32-byte block}}
    ub.compute_rows "add" %x, %row to %x rows %n columns %c5 pitch %c5 down %true, %false across %true, %true : (!ub.tile<64xf32>, !ub.tile<64xf32>) -> !ub.tile<64xf32>
    func.return
  }
}
