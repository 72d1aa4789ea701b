// Package ramus is the root of a pure-Go library for statistical phylogenetics.
// It holds no code. Each job is one call, whose zero options suit most data:
//
//   - learn indel rates from families: [svi.Train]
//   - fit a substitution model on a tree: [em.FitTree]
//   - learn a rate matrix from many alignments: [em.FitCherries]
//   - align sequences: [indel.Align]
//   - reconstruct ancestors, gaps included: [indel.Reconstruct]
//   - sample trees and population sizes: [mcmc.Fit]
//   - tell gene flow from incomplete lineage sorting: [geneflow.Fit]
//
// Beneath them lie [seq] and [tree] for data and their files, [ctmc], [tkf] and
// [coalescent] for the models, and [optimize]. A model of your own gets EM from
// [em.Fit] and minibatch training from [svi.Fit].
//
// The programs in the examples folder are short recipes to run or to copy.
//
// [svi.Train]: https://pkg.go.dev/github.com/ramus-phylo/ramus/svi#Train
// [em.FitTree]: https://pkg.go.dev/github.com/ramus-phylo/ramus/em#FitTree
// [em.FitCherries]: https://pkg.go.dev/github.com/ramus-phylo/ramus/em#FitCherries
// [indel.Align]: https://pkg.go.dev/github.com/ramus-phylo/ramus/indel#Align
// [indel.Reconstruct]: https://pkg.go.dev/github.com/ramus-phylo/ramus/indel#Reconstruct
// [mcmc.Fit]: https://pkg.go.dev/github.com/ramus-phylo/ramus/mcmc#Fit
// [geneflow.Fit]: https://pkg.go.dev/github.com/ramus-phylo/ramus/geneflow#Fit
// [em.Fit]: https://pkg.go.dev/github.com/ramus-phylo/ramus/em#Fit
// [svi.Fit]: https://pkg.go.dev/github.com/ramus-phylo/ramus/svi#Fit
// [seq]: https://pkg.go.dev/github.com/ramus-phylo/ramus/seq
// [tree]: https://pkg.go.dev/github.com/ramus-phylo/ramus/tree
// [ctmc]: https://pkg.go.dev/github.com/ramus-phylo/ramus/ctmc
// [tkf]: https://pkg.go.dev/github.com/ramus-phylo/ramus/tkf
// [coalescent]: https://pkg.go.dev/github.com/ramus-phylo/ramus/coalescent
// [optimize]: https://pkg.go.dev/github.com/ramus-phylo/ramus/optimize
package ramus
