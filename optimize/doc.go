// Package optimize minimizes smooth functions, also those that return NaN or
// ±Inf over part of their domain, as log-likelihoods often do.
//
// The objective is a [Func], which returns its value and fills in its gradient.
// [Minimize] runs BFGS on it, or limited-memory BFGS when there are many
// variables, and [MultiStart] does so from several points in parallel. Both use
// the [LineSearch] of the program aphid, which backs away from values that are
// not finite. Every way of stopping has its own [Status]. For the noisy
// gradients of minibatches there is [Adam].
//
// # Constraints
//
// The search itself is unconstrained. A [Transform] maps the free scores that
// it moves to parameters that always obey their constraints, and carries the
// gradient back. The objective, the start and the result speak of parameters:
//
//	opt := optimize.Options{Transform: optimize.Join(
//		optimize.Positive(2),         // two rates
//		optimize.Interval(1, 0, 0.5), // a fraction below one half
//		optimize.Simplex(4, 1),       // four frequencies
//	)}
//
// [Hold] fixes chosen parameters, and [Profile] finds the profile-likelihood
// interval of a parameter or of any smooth function of them.
//
// # Gradients
//
// Check a new gradient with [CheckGradient]: a wrong one looks to a line search
// like a function that cannot be lowered. Without one, set
// [Options.NoGradient].
//
// # With gonum
//
// [MinimizeProblem] takes a Problem of gonum.org/v1/gonum/optimize, and
// [Linesearcher] gives that package's methods the line search of this one.
//
// The algorithms are those of Nocedal and Wright (2006), Numerical
// Optimization, 2nd edition, chapters 3, 6 and 7.
package optimize
