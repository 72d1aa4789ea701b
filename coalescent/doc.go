// Package coalescent holds the coalescent model of haploid sequences in which
// no site mutates twice (the infinite-sites model), in the form given by Specht
// and Palacios (2025). Package mcmc samples from its posterior.
//
// # From data to a phylogeny
//
// [Filter] keeps the complete, biallelic sites of an alignment, VCF or ms file.
// [Sites.Mask] drops those that cannot lie on one tree with the others, and
// [Sites.Phylogeny] arranges the rest as a perfect [Phylogeny]: a tree of
// genotypes with one mutation on each edge.
//
// # Paths and genealogies
//
// Going back in time, two things can happen to the lineages of a genotype: two
// of them coalesce, or the last one loses its newest mutation. A [Path] lists the
// genotype of each event. Its probability is a short product, and the sum over
// all paths is the likelihood, which [Phylogeny.LogLikelihood] computes for small
// data. Given a path, [Phylogeny.Genealogy] draws a timed tree of the sequences.
//
// # Units
//
// Time runs backwards from the tips, in units in which a sequence mutates at
// rate 1. A pair of lineages coalesces at rate 1/N, so θ = 2N. With n tips,
// interval j (from 0) has n−j lineages, ends at the coalescence of rank j, and
// has a population size of its own. [Skyline] is a prior on those sizes, and
// [Scale] converts to years and individuals.
//
// # Dated tips
//
// Tips may have ages. Time is then in years, and the mutation rate is a parameter.
// A [History] gives the size at every time, and [History.Simulate] draws from it.
// A [Prior] is a family of histories: [Skyline], [Skygrid], [ExponentialGrowth] or
// one of your own.
package coalescent
