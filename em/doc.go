// Package em estimates evolutionary models by expectation-maximization.
//
// Every method here is the same two steps,
//
//	data ──Expect(model)──▶ statistics ──Maximize(prior)──▶ model
//
// where the statistics are expected counts of events that were not observed:
// births and deaths of residues, substitutions, time spent in a state.
//
// Most users need one call. [PickPairs] chooses pairs of related sequences and
// [BaumWelch] learns insertion, deletion and substitution rates from them,
// summing over all their alignments; [FitMixture] and [FitMixDom] do so for the
// richer models. [FitTree] fits a substitution model, named
// as for IQ-TREE ([ParseModel]), to one alignment on a tree.
// [FitCherries] learns a matrix and indel rates from a database of alignments.
//
// The parts are exported for those who compose their own. [MaximizeIndel] and
// [MaximizeSubst] are the exact M-steps, and [Fit] is the training loop: give
// it the two steps of any model as a [Learner] and it adds SQUAREM
// acceleration, a stopping rule, progress reports and cancellation.
//
// The methods are those of Holmes and Large's work on the TKF models, with the
// corrections listed in docs/methods.md.
package em
