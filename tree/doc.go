// Package tree holds phylogenetic trees, and reads and writes them as Newick
// and NEXUS.
package tree
