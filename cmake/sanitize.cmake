# `make test-sanitize`: the tests of the parsers and the store, under AddressSanitizer and UndefinedBehaviorSanitizer.
# Only the folders that read files are instrumented, since that doubles the compile time.

# HDF5 leaks a file that it cannot flush when closing it, so this one test runs without the search for leaks.
set(full_disk StoreTest.AFullDiskIsNamedAndLosesNothing)

# FOLDER/FILTER: the tests of test_FOLDER that match.
set(selections
  base/* chem/* dataset/*-${full_disk} dataset/${full_disk} hpl/DatFile.* score/TorchFile.* score/OrbitalOrder.*
  cli/Values.* cli/Arguments.* cli/Config.* cli/Plan.*
  models/Safetensors.* models/Config.* models/InferCommand.NamesWhatIsWrongWithAFolder)

set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
target_link_options(assay_options INTERFACE ${sanitizers})
add_custom_target(sanitized_tests)
add_dependencies(sanitized_tests assay)
foreach(selection IN LISTS selections)
  get_filename_component(folder ${selection} DIRECTORY)
  get_filename_component(filter ${selection} NAME)
  target_compile_options(assay_${folder} PRIVATE ${sanitizers} -g1)
  if(TARGET test_${folder})
    target_compile_options(test_${folder} PRIVATE ${sanitizers})
    add_dependencies(sanitized_tests test_${folder})
    add_test(NAME ${selection} COMMAND test_${folder} --gtest_filter=${filter})
    set_tests_properties(${selection} PROPERTIES LABELS sanitize TIMEOUT 900 FAIL_REGULAR_EXPRESSION "Running 0 tests")
  endif()
endforeach()
set_tests_properties(dataset/${full_disk} PROPERTIES ENVIRONMENT ASAN_OPTIONS=detect_leaks=0)
