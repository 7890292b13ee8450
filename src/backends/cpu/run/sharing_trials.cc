#include "backends/cpu/run/sharing_trials.h"

#include <algorithm>

namespace weft::cpu {

void SharingTrials::note(Time time) {
  --runs_left_;
  if (phase_ == Phase::rest) return runs_left_ == 0 ? begin(Phase::usual, timed_runs) : void();
  times_[runs_left_] = time;
  // One thread starts with a cold cache, so it may be slow in its first run, but not in its second.
  if (phase_ == Phase::rival && shares_ && runs_left_ == timed_runs - 2 && time > usual_ * 5 / 4) return finish(time);
  if (runs_left_ > 0) return;
  std::ranges::sort(times_);
  finish(times_[timed_runs / 2]);
}

void SharingTrials::finish(Time median) {
  if (phase_ == Phase::usual && (median <= longest || !shares_)) {
    usual_ = median;
    return begin(Phase::rival, timed_runs);
  }
  if (phase_ == Phase::rival && median < usual_) shares_ = !shares_;
  begin(Phase::rest, rest);
}

void SharingTrials::begin(Phase phase, int runs) {
  phase_ = phase;
  runs_left_ = runs;
}

}  // namespace weft::cpu
