#include "ties.h"

#include "stacks.h"

namespace blasprobe {
namespace {

bool is_invariant() { return this_thread_ties == BLASPROBE_AD_TIES_INVARIANT; }

}  // namespace

__thread blasprobe_ad_ties this_thread_ties;
__thread const char* known_reads;

Status refuse_tie() {
  return refuse(
      "for a function of a Hermitian matrix, call syfun or hefun; if the loss depends only on "
      "each tied subspace, say so with blasprobe_ad_set_ties",
      BLASPROBE_AD_TIE);
}

Ties::Ties(Int n, double epsilon, const Outputs& outputs)
    : n_(n), epsilon_(epsilon), outputs_(outputs) {
  const bool is_single = epsilon > kEpsilon<double>;
  tolerance_ = is_single ? 1e-2 : 3e-5;  // the part of a gradient that ties may spoil
  reach_ = is_single ? 2.5e-5 : 1e-8;    // at least 2 epsilon / tolerance
}

Status Ties::watch() {
  pairs_ = static_cast<Eigenpair*>(calloc(n_, sizeof(Eigenpair)));
  return pairs_ ? kOk : BLASPROBE_AD_NO_MEMORY;
}

// Below this, f(w[j]) - f(w[i]) cancels too far, or rounding may be all that parts the two.
double Ties::least_gap(Int i, Int j) const {
  const Eigenpair &one = pairs_[i], &other = pairs_[j];
  const double scale = larger(one.exact ? 0 : one.scale, other.exact ? 0 : other.scale);
  const double size = larger(larger(one.size, other.size), smaller(scale, 1.0));
  return epsilon_ * larger(2 * size / tolerance_, 8 * scale * __builtin_sqrt(n_));
}

void Ties::count_neighbours(Int i, Int j, double gap) {
  const double least = least_gap(i, j);
  if (gap > least) crowding_ += (least / gap) * (least / gap);
}

// One pair is a small part of a large matrix's derivative, and a crowded spectrum has close values
// by chance.
bool Ties::is_tie(Int i, Int j, double gap) {
  const double dilution = smaller<double>(n_, __builtin_sqrt(n_) + 8 * crowding_);
  if (gap * dilution > (i == j ? 0 : least_gap(i, j))) return false;
  if (!is_invariant()) pairs_[i].tied = pairs_[j].tied = true;
  return true;
}

bool Ties::reads(Int i, int part) const {
  if (!(part == BLASPROBE_AD_READS_VALUE ? outputs_.values : outputs_.vectors)) return false;
  if (i < outputs_.columns.begin || i >= outputs_.columns.end) return false;
  return !known_reads || known_reads[i] & part;
}

bool Ties::reads_vectors(Int i, Int j) const {
  return reads(i, BLASPROBE_AD_READS_VECTOR) || reads(j, BLASPROBE_AD_READS_VECTOR);
}

// Whether the quotient is 0/0 with the limit 0.
bool Ties::vanishes(Int i, Int j, double numerator, double noise, double gap) {
  const Eigenpair &one = pairs_[i], &other = pairs_[j];
  const bool is_rounding =
      gap <= (16 + __builtin_sqrt(n_)) * epsilon_ * larger(one.scale, other.scale);
  if (is_invariant()) return numerator <= 8 * noise || (i == j ? gap == 0 : is_rounding);
  if (reads(i, BLASPROBE_AD_READS_VALUE) || reads(j, BLASPROBE_AD_READS_VALUE)) return false;
  if (reads(i, BLASPROBE_AD_READS_VECTOR) != reads(j, BLASPROBE_AD_READS_VECTOR)) return false;
  if (!is_rounding) return numerator <= 8 * noise;
  if (largest_adjoint_ < 0) {
    for (Int k = 0; k < n_; ++k) largest_adjoint_ = larger(largest_adjoint_, pairs_[k].adjoint);
  }
  // The adjoints bring rounding errors of their own, from steps that are not seen here.
  return numerator <= __builtin_sqrt(epsilon_) * (one.adjoint + other.adjoint) +
                          16 * epsilon_ * largest_adjoint_;
}

bool Ties::keeps(Int i, Int j, Wide numerator_squared, Wide parts_squared, Wide gap_squared) {
  const Eigenpair &one = pairs_[i], &other = pairs_[j];
  if (numerator_squared != numerator_squared) return true;  // the caller's NaN is no tie
  const double numerator = __builtin_sqrtl(numerator_squared), gap = __builtin_sqrtl(gap_squared);
  // Of a column's rounding errors, only a part lies along one other vector.
  const double share = 1 / __builtin_sqrt(n_) + 0.04;
  double noise =
      epsilon_ * (share * (one.adjoint + other.adjoint) + __builtin_sqrtl(parts_squared));
  if (vanishes(i, j, numerator, noise, gap)) return false;
  if (gap == 0) return error_ = __builtin_inf(), false;

  // f(w) has an error of epsilon w f'(w) even where it is zero. Unequal seeds tell of such an f.
  noise += epsilon_ * larger(one.size, other.size) * magnitude(one.seed - other.seed);
  // That is near a bound, and a usual error is a tenth of it.
  if (noise > __builtin_sqrt(epsilon_) * numerator) error_ += square(noise / 3 / gap);

  // Rounding has mixed the two vectors. That is harmless if the loss is smooth there, and the term
  // is then of the order of the seeds.
  const double mixing = epsilon_ * larger(one.exact ? 0 : one.scale, other.exact ? 0 : other.scale);
  const double smooth = (magnitude(one.seed) + magnitude(other.seed)) / __builtin_sqrt(epsilon_);
  if (mixing <= tolerance_ * gap) {
    sound_ += numerator_squared / gap_squared;
  } else if (numerator / gap > smooth) {
    arbitrary_ += numerator_squared / gap_squared;
    misplaced_ += square(numerator / gap * smaller(mixing / gap, 1.0));
  }
  return true;
}

bool Ties::spoils_gradient() const {
  if (!pairs_) return false;
  Wide sound = sound_;
  for (Int i = 0; i < n_; ++i) sound += square(pairs_[i].seed);
  if (error_ > square(tolerance_) * sound) return true;
  // In a crowded spectrum the mixed pairs are among many like them, and may be nearly right.
  return arbitrary_ > square(16.0) * sound ||
         misplaced_ > square(8 * tolerance_) * (sound + arbitrary_);
}

}  // namespace blasprobe

blasprobe_ad_ties blasprobe_ad_set_ties(blasprobe_ad_ties ties) {
  blasprobe::exchange(blasprobe::this_thread_ties, ties);
  return ties;
}

__attribute__((visibility("default"))) void blasprobe_ad_set_reads(const char* reads) {
  blasprobe::known_reads = reads;
}
