file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(kvsize_test_support STATIC ${support_sources})
set_target_properties(kvsize_test_support PROPERTIES UNITY_BUILD OFF)
target_include_directories(kvsize_test_support PUBLIC .)
target_compile_definitions(kvsize_test_support PUBLIC KVSIZE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(kvsize_test_support PUBLIC kvsize kvsize_internal Catch2::Catch2)
# Optimizing the tests' own code would only slow the build.
target_compile_options(kvsize_test_support PUBLIC $<$<NOT:$<CXX_COMPILER_ID:MSVC>>:-O0>)

# Each folder of *_test.cpp files is one program and one CTest test.
file(GLOB entries CONFIGURE_DEPENDS LIST_DIRECTORIES true RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *)
foreach(suite IN LISTS entries)
  file(GLOB sources CONFIGURE_DEPENDS ${suite}/*_test.cpp)
  if(sources)
    add_executable(${suite}_test ${sources})
    target_link_libraries(${suite}_test PRIVATE kvsize_test_support)
    add_test(NAME ${suite} COMMAND ${suite}_test)
  endif()
endforeach()

if(TARGET kvsize_cli)
  find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)
  file(GLOB scripts CONFIGURE_DEPENDS e2e/test_*.py)
  foreach(script IN LISTS scripts)
    get_filename_component(module "${script}" NAME_WE)
    string(REPLACE test_ e2e_ name ${module})
    add_test(NAME ${name} COMMAND Python3::Interpreter -B -m unittest ${module}
             WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}/e2e")
    set_tests_properties(${name} PROPERTIES ENVIRONMENT "KVSIZE=$<TARGET_FILE:kvsize_cli>")
  endforeach()
endif()

add_executable(library_bench EXCLUDE_FROM_ALL bench/library_bench.cpp)
target_link_libraries(library_bench PRIVATE kvsize kvsize_internal)

# Built here too, so that the compiler and the linter see the example that the docs show.
add_executable(example package/example.cpp)
target_link_libraries(example PRIVATE kvsize kvsize_internal)

if(KVSIZE_SANITIZE AND CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  target_compile_options(kvsize PRIVATE -fsanitize=fuzzer-no-link)
  add_subdirectory(fuzz)
endif()
