# Another project that uses kvsize: from git if KVSIZE_URL is set, else as installed.
cmake_minimum_required(VERSION 3.25)
project(example CXX)

if(KVSIZE_URL)
  include(FetchContent)
  FetchContent_Declare(kvsize GIT_REPOSITORY ${KVSIZE_URL} GIT_TAG ${KVSIZE_COMMIT})
  FetchContent_MakeAvailable(kvsize)
else()
  find_package(kvsize 0.1 REQUIRED)
endif()

add_executable(example example.cpp)
target_link_libraries(example PRIVATE kvsize::kvsize)
