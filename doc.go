// Package ramus is the root of a pure-Go library for statistical phylogenetics.
// It holds no code. The packages are, from the ground up:
//
//   - [github.com/ramus-phylo/ramus/seq]: alphabets, sequences, alignments and their files
//   - [github.com/ramus-phylo/ramus/tree]: trees and their files
//   - [github.com/ramus-phylo/ramus/ctmc]: substitution models
//   - [github.com/ramus-phylo/ramus/tkf]: insertion and deletion models
//   - [github.com/ramus-phylo/ramus/em]: learning those models from data
//
// The programs in the examples folder are short recipes to run or to copy.
package ramus
