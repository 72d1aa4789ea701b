// Package tree holds phylogenetic trees, reads and writes them as Newick and
// NEXUS, and reshapes them.
//
// # The tree type
//
// A [Tree] is a slice of [Node] values that refer to their children by index. A
// node also carries the branch above it. To use a tree type of your own, fill
// the slice and call [Tree.Validate]. To compute something for every node, range
// over [Tree.Postorder] or [Tree.Preorder] and keep the results in a slice of the
// same length. Nothing here recurses, so trees of any depth are safe.
//
// Polytomies, nodes with one child, and negative or missing lengths are all
// valid. A missing length is not zero: a method that needs lengths calls
// [Tree.CheckLengths], whose error names the branch. Names are kept exactly as
// written, and seq.MatchNames pairs [Tree.TipNames] with the rows of an alignment.
//
// # Files
//
// [Read] and [Parse] give one tree, and [Scan] streams any number. [WriteNewick]
// and [WriteNexus] write them back, and a [NexusWriter] logs the samples of a
// Markov chain as they come.
//
// # New trees from old
//
// [Tree.RootOutgroup], [Tree.RootMidpoint], [Tree.RootAt], [Tree.Unroot] and
// [Tree.Prune] return a new tree and leave the old one as it was.
// [NeighborJoining] builds a tree from distances, and [Tree.Cherries] pairs off
// the tips of one.
//
// # Comparing and summarizing
//
// [RobinsonFoulds] measures how far apart two trees are, and
// [MaxCladeCredibility] sums up a posterior sample in one annotated tree.
package tree
