// RUN: bcast-opt %s --split-input-file --verify-diagnostics -p 'bcast-set-target{cores=8}' | FileCheck %s

// CHECK: bcast.target = {name = "ascend950", cores = 8 : i64}
builtin.module {}

// -----

// An option that is left out keeps its setting.
// CHECK: bcast.target = {name = "ascend950", ub_bytes = 4096 : i64, cores = 8 : i64}
builtin.module attributes {bcast.target = {ub_bytes = 4096, cores = 2}} {}

// -----

// expected-error @+1 {{did you mean 'ub_bytes'?}}
builtin.module attributes {bcast.target = {ub_byte = 4096}} {}

// -----

// expected-error @+1 {{event_ids must be 1 to 6}}
builtin.module attributes {bcast.target = {event_ids = 8}} {}

// -----

// expected-error @+1 {{must be a dictionary}}
builtin.module attributes {bcast.target = "ascend950"} {}
