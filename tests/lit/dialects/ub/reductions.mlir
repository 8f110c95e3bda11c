// RUN: %roundtrip
// RUN: bcast-opt %s -p ub-assign-buffers,ub-assign-addresses -t ascendc | FileCheck %s --check-prefix=CPP

func.func @f(%piece: index, %pieces: index) attributes {ub.kernel} {
  %c8 = arith.constant 8 : index
  %c101 = arith.constant 101 : index
  %c104 = arith.constant 104 : index
  %x = ub.tile : !ub.tile<832xf32>
  %most = ub.tile : !ub.tile<104xi32>
  // CHECK: %sums = ub.tile carried : !ub.tile<8xf32>
  %sums = ub.tile carried : !ub.tile<8xf32>
  %totals = ub.tile carried : !ub.tile<32xf32>
  // CHECK: ub.reduce_rows "sum" %x to %sums rows %c8 columns %c101 pitch %c104 as f32
  // CPP: bcast::ReduceRows<bcast::kSum>(sums_ub, x_ub, 8, 101, 104);
  ub.reduce_rows "sum" %x to %sums rows %c8 columns %c101 pitch %c104 as f32 : !ub.tile<832xf32>, !ub.tile<8xf32>
  // CHECK: ub.accumulate "sum" %sums with %totals count %c8 piece %piece of %pieces as f32
  // CPP: bcast::Accumulate<bcast::kSum>(sums_ub, totals_ub, 8, 8, piece, pieces);
  ub.accumulate "sum" %sums with %totals count %c8 piece %piece of %pieces as f32 : !ub.tile<8xf32>, !ub.tile<32xf32>
  // CHECK: ub.reduce_columns "max" %x to %most rows %c8 columns %c101 pitch %c104 as i32
  // CPP: bcast::ReduceColumns<bcast::kMax>(most_ub, x_ub.ReinterpretCast<int32_t>(), 8, 101, 104);
  ub.reduce_columns "max" %x to %most rows %c8 columns %c101 pitch %c104 as i32 : !ub.tile<832xf32>, !ub.tile<104xi32>
  %table = ub.tile carried : !ub.tile<512xf32>
  // CHECK: ub.append %sums to %table count %c8 row %piece
  // CPP: bcast::Assign(table_ub[piece * 8], sums_ub, 8);
  ub.append %sums to %table count %c8 row %piece : !ub.tile<8xf32>, !ub.tile<512xf32>
  // CHECK: ub.extrapolate %sums with %table count %c8 row %piece from %c101 to %pieces
  // CPP: bcast::Extrapolate(sums_ub, table_ub[piece * 8], 8, 101, pieces);
  ub.extrapolate %sums with %table count %c8 row %piece from %c101 to %pieces : !ub.tile<8xf32>, !ub.tile<512xf32>
  func.return
}
