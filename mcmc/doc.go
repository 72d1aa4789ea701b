// Package mcmc samples genealogies and population sizes from their posterior
// under the infinite-sites coalescent of package coalescent.
//
// [Run] is the whole job. It starts several chains, finds their burn-in and
// thinning, and goes on until they have converged:
//
//	res, err := mcmc.Run(ctx, phylogeny, mcmc.Options{})
//
// The [Result] gives the TMRCA, the Skyline plot and a summary tree.
// [Options.Draw] sees each draw as it comes, and a [Writer] saves draws for
// Tracer and TreeAnnotator. Beneath Run lie [Chain], the diagnostics [ESS] and
// [RHat], and [Filter], a particle filter that estimates the likelihood.
//
// # The samplers
//
// Specht and Palacios (2025) sample the order of events, the evolutionary path,
// by swapping neighbors, and propose all sizes at once from a Gaussian. That is
// the sampler [Paper]. The default, [Fast], holds a timed tree and in each cycle:
//
//  1. exchanges the times of coalescences, slides the oldest ones, alone or with
//     their sizes, and moves the root, with the places of the mutations summed out;
//  2. places the mutations, which gives the path, and reorders its coalescences;
//  3. carries runs of intervals without mutations to other ranks;
//  4. draws the topology from the path;
//  5. updates the sizes at every scale, with the times integrated out;
//  6. draws the times, and stretches runs of them together with their sizes.
//
// No step is tuned while the chain runs.
//
// # Dated tips and other priors
//
// [Options.Clock] gives the tips dates and has the mutation rate estimated, and
// [Options.Prior] takes a Skygrid, exponential growth or a [coalescent.Prior] of
// your own. The times can then not be integrated out. Steps 1, 2 and 4 stay, every
// coalescence slides, and in place of the others the cycle proposes new times for
// runs of intervals between the tips' dates, stretches the whole tree against the
// rate and the sizes, and updates those given the times.
package mcmc
