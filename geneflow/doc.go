// Package geneflow tells gene flow from incomplete lineage sorting (ILS) in the
// gene trees of three species, ((A,B),C).
//
// Both make gene trees that conflict with the species tree, but ILS makes them
// tall and gene flow makes them short. An analysis has two steps:
//
//	kept, err := geneflow.Select(geneflow.Scan(file), taxa, geneflow.Filters{})
//	res, err := geneflow.Fit(ctx, kept.Loci, geneflow.Options{})
//
// [Select] reduces each rooted gene tree to a [Locus]: the triplet's topology
// and four branch lengths. [Fit] reads the lengths as Poisson counts of
// substitutions. It estimates the split times, the ancestral population size
// and the probabilities of flow, tests for flow, and gives each locus the
// posterior probability of each history. Times and θ = 4Nμ are in substitutions
// per site.
//
// # Two models
//
// [Aphid] is the method of Galtier (2024), "An approximate likelihood method
// reveals ancient gene flow between human, chimpanzee and gorilla", Peer
// Community Journal 4:e3. Each of its scenarios has fixed coalescence times, so
// it takes ordinary early coalescences for flow, and reports flow where there
// is none.
//
// [Integrated], the default, is the multispecies coalescent with a pulse of
// flow (see [Params]), with the coalescence times and each locus's rate
// integrated out. It is ramus's own and unpublished. It assumes a clock, one θ
// for both ancestors, no recombination within loci and gene trees without
// error; docs/geneflow.md says what happens when these fail.
//
// # Files
//
// [Scan], [ReadTaxa] and [ReadControl] read the three input files of the
// program aphid, and [WriteAphidLine] and [WriteAphidCSV] write its results.
// [Simulate] draws gene trees from the integrated model.
package geneflow
