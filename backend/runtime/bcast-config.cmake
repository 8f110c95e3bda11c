# This makes the installed runtime a CMake package. `bcast --runtime-dir` prints the value for bcast_DIR.
include("${CMAKE_CURRENT_LIST_DIR}/bcast/library.cmake")
