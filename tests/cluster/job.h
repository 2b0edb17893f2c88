#pragma once

#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "engine/tiny_models.h"
#include "runtime/team.h"

namespace puna::testing {

struct JobOptions {
  cluster::SplitMode mode = cluster::SplitMode::layer;
  std::vector<double> proportions = {1, 1};
  std::string last_model;  // if the last rank is to have another than the rest
};

/// A tiny model on several ranks, each of which is a thread.
class SplitJob {
 public:
  SplitJob(const std::string& model, JobOptions options) : model_(model), options_(std::move(options)) {
    for (auto& link : cluster::link_threads(std::vector<std::string>(options_.proportions.size(), "a rank")))
      links_.push_back(std::move(link));
    team_.emplace(hardware(0));
    for (size_t rank = 1; rank < links_.size(); ++rank) followers_.emplace_back([this, rank] { follow(rank); });
  }

  ~SplitJob() {
    decoder_.reset();
    links_.front()->abandon("the test is over");
  }

  Decoder& load(const Loading& loading) {
    const Checkpoint checkpoint = open_tiny_model(model_);
    const Recordable model{&checkpoint};
    decoder_ = team_->load(model, model.record(loading), loading, [](const Plan& /*plan*/) {});
    return *decoder_;
  }

  cluster::Link& link(size_t rank) { return *links_[rank]; }

 private:
  HardwareOptions hardware(size_t rank) const {
    return {.cpu = {.threads = 1},
            .gpus = std::vector<std::string>(),
            .split = {.mode = options_.mode, .proportions = options_.proportions, .ranks = links_[rank]}};
  }

  void follow(size_t rank) {
    const bool differs = rank + 1 == links_.size() && !options_.last_model.empty();
    try {
      follow_leader(hardware(rank), [&](Checkpoint& checkpoint) {
        checkpoint = open_tiny_model(differs ? options_.last_model : model_);
        return Recordable{&checkpoint};
      });
    } catch (const Error& error) {
      // The leader then fails for the same reason.
      links_[rank]->abandon(error.what());
    }
  }

  std::string model_;
  JobOptions options_;
  std::vector<std::shared_ptr<cluster::Link>> links_;
  std::optional<Team> team_;
  std::vector<std::jthread> followers_;
  std::unique_ptr<Decoder> decoder_;
};

}  // namespace puna::testing
