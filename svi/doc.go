// Package svi trains models on minibatches, for data too large to visit at
// every iteration.
//
// It needs only the two steps of EM, as an [em.Learner] whose statistics are an
// [em.Tally]. At step k, stochastic variational inference (Hoffman, Blei, Wang
// and Paisley 2013; Cappé and Moulines 2009) takes the statistics s of a batch,
// scaled up to all the data, and does
//
//	average ← (1−ρₖ)·average + ρₖ·s
//	model   ← Maximize(average)
//
// with step sizes ρₖ from a [Schedule]. The result is one more M-step, on the
// plain mean of the later batches, and the run ends when that is precise enough.
//
// [Train] is the one call for the TKF models. [Fit] trains a model of your own,
// from a slice or a stream. Both also run full EM, Adam and BFGS, and give every
// method the same diagnostics, early stopping and checkpoints. A learner gains
// each of these by one more interface:
//
//	em.Describer        diagnostics of its parameters and mixtures
//	em.Storer           checkpoints
//	em.Differentiator   Adam, BFGS and StandardErrors
//	em.Settler          items whose own state is slow to settle
//
// [Step] holds the diagnostics. [StandardErrors] tells how well the data fix an
// estimate, and [Stationary] and [ItemsNeeded] how many pairs a study needs.
//
// The methods are those of Holmes and Large's work on the TKF models, with the
// corrections listed in docs/methods.md.
package svi
