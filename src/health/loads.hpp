// The loads of the table.
#pragma once

#include "health/load.hpp"

namespace assay::health {

std::unique_ptr<Load> make_bandwidth_load(Rig& rig);
std::unique_ptr<Load> make_upload_load(Rig& rig);
std::unique_ptr<Load> make_download_load(Rig& rig);
std::unique_ptr<Load> make_pattern_load(Rig& rig);

std::unique_ptr<Load> make_product_load(Rig& rig, kernels::Arithmetic arithmetic);
std::unique_ptr<Load> make_corruption_load(Rig& rig);

std::unique_ptr<Load> make_lu_load(Rig& rig);
std::unique_ptr<Load> make_all_reduce_load(Rig& rig);

std::unique_ptr<Load> make_dft_load(Rig& rig);

std::unique_ptr<Load> make_resnet_load(Rig& rig);
std::unique_ptr<Load> make_bert_load(Rig& rig);
std::unique_ptr<Load> make_language_load(Rig& rig);
std::unique_ptr<Load> make_training_load(Rig& rig);

}  // namespace assay::health
