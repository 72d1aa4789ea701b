// Package indel works out the history of insertions and deletions in a family of
// sequences: their alignment, their ancestors, and the rates of the process.
//
// Three calls each do a whole job, and their zero options suit most data:
//
//   - [Align] builds a multiple alignment, with a confidence for each column.
//   - [Reconstruct] goes from sequences, aligned or not, to ancestors of the right
//     length. It finds a tree and fits the models if it is given none.
//   - [FitRates] learns a TKF model from many alignments and their trees.
//
// Align and Reconstruct also take a trained model, from FitRates or from package
// svi. The Trained example of Reconstruct goes the whole way from unaligned families.
//
// # Ancestors, step by step
//
// Under TKF92 (see package tkf) no indel depends on a letter. Given an alignment
// and a rooted tree, the question therefore falls into two independent parts.
//
// Where did an ancestor have residues? [NewGaps] reduces the alignment to its
// gaps, and [InferPresence] gives the probability of a residue at each node and
// site. A residue arises once, so the nodes that have it are connected, and gaps
// come in runs, so neighboring sites inform each other. [Gibbs] respects both
// exactly. [ELBO], [Felsenstein3] and [Fitch] are ever rougher approximations.
// [Gaps.LogJoint] scores a history of your own.
//
// Which residues were they? [VarAnc] gives the posterior of each, given that it
// was there, under any mixture of package ctmc.
//
// [BeamASR] needs no alignment. It searches for the most probable sequence at each
// node given that node's children, summed over all their alignments.
//
// # Conventions
//
// Results are indexed by a node's place in the tree's Nodes, and by site: a column
// of the alignment, or three for codons. Branch lengths are in expected
// substitutions per site, and logarithms are natural. A residue that reached no tip
// has no column, and is missing from the ancestors too.
//
// The methods are those of Holmes and Large's work on the TKF models, B.5 to B.7,
// with the corrections and additions listed in docs/methods.md.
package indel
