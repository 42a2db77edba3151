# Made by cushim. CMake empties its cache, and every option in it, when the compiler that it is
# given is not the very path that it has on record. A shim and the compiler behind it are the same
# compiler, so this lets the record stand. CMake reads it before it compares the two.
function(cushim_behind result compiler)
  get_filename_component(compiler "${compiler}" PROGRAM)
  get_filename_component(folder "${compiler}" DIRECTORY)
  if(EXISTS "${folder}/.cushim")
    execute_process(COMMAND "${CMAKE_COMMAND}" -E env CUSHIM_WHICH=1 "${compiler}"
                    OUTPUT_VARIABLE compiler OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  endif()
  get_filename_component(compiler "${compiler}" REALPATH)
  set(${result} "${compiler}" PARENT_SCOPE)
endfunction()

function(cushim_keep_cache)
  foreach(language C CXX CUDA Fortran)
    set(variable CMAKE_${language}_COMPILER)
    get_property(given CACHE ${variable} PROPERTY VALUE)
    if(given AND NOT given STREQUAL "${${variable}}")
      cushim_behind(behind_given "${given}")
      cushim_behind(behind_recorded "${${variable}}")
      if(behind_given STREQUAL behind_recorded)
        set_property(CACHE ${variable} PROPERTY VALUE "${${variable}}")
      endif()
    endif()
  endforeach()
endfunction()

cushim_keep_cache()
