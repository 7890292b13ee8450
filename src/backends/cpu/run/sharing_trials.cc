#include "backends/cpu/run/sharing_trials.h"

#include <algorithm>

namespace weft::cpu {

void SharingTrials::note(Time time) {
  best_ = std::min(best_, time);
  // One thread starts with a cold cache, so it may be slow in its first run, but not in its second.
  const bool is_hopeless = phase_ == Phase::rival && shares_ && runs_left_ < timed_runs && best_ > usual_best_ * 5 / 4;
  if (--runs_left_ > 0 && !is_hopeless) return;
  if (phase_ == Phase::rest) return begin(Phase::usual, timed_runs);
  if (phase_ == Phase::usual && (best_ <= longest || !shares_)) {
    usual_best_ = best_;
    return begin(Phase::rival, timed_runs);
  }
  if (phase_ == Phase::rival && best_ < usual_best_) shares_ = !shares_;
  begin(Phase::rest, rest);
}

void SharingTrials::begin(Phase phase, int runs) {
  phase_ = phase;
  runs_left_ = runs;
  best_ = Time::max();
}

}  // namespace weft::cpu
