// Package mcmc samples genealogies and population sizes from their posterior
// under the infinite-sites coalescent of package coalescent.
//
// [Fit] is the whole job, from aligned sequences to the Skyline plot, the TMRCA and
// a summary tree:
//
//	res, err := mcmc.Fit(ctx, alignment, mcmc.FitOptions{})
//
// Its steps are there too. [NewAnalysis] filters and masks the sites, of a VCF as
// well, and builds the model. [Run] starts several chains on a phylogeny, finds
// their burn-in and thinning, and goes on until they have converged.
// [Options.Draw] sees each draw as it comes, and a [Writer] saves draws for
// Tracer and TreeAnnotator. Beneath Run lie [Chain], the diagnostics [ESS] and
// [RHat], and [ParticleFilter], which estimates the likelihood.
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
