package geneflow

import (
	"fmt"
	"math"
)

// Topology says which two of the three species are sisters in a gene tree.
type Topology int

// The species tree is AB. The other two resolved topologies conflict with it.
const (
	AB Topology = iota
	AC
	BC
	Unresolved
)

// String returns "((AB)C)", "((AC)B)", "((BC)A)" or "unresolved".
func (t Topology) String() string {
	switch t {
	case AB:
		return "((AB)C)"
	case AC:
		return "((AC)B)"
	case BC:
		return "((BC)A)"
	}
	return "unresolved"
}

// third returns the index, among A, B and C, of the tip that is not a sister.
func (t Topology) third() int { return 2 - int(t) }

// Locus is what the models use of a gene tree. Lengths are in substitutions per
// site.
type Locus struct {
	Name     string
	Sites    int
	Topology Topology
	Tips     [3]float64 // the terminal branches of A, B and C
	Internal float64    // the branch above the two sisters
	// Depth is the mean distance from root to tip, outgroup included. Only
	// [Aphid] uses it, as a measure of the locus's rate.
	Depth float64
}

// MaxCount limits the sites of a locus and the substitutions on a branch.
const MaxCount = 1_000_000_000

// counts returns the substitutions on the tips' branches and the internal one.
func (l *Locus) counts() (n [4]float64) {
	for i, length := range l.lengths() {
		n[i] = math.Round(float64(l.Sites) * length)
	}
	return n
}

func (l *Locus) lengths() [4]float64 { return [4]float64{l.Tips[0], l.Tips[1], l.Tips[2], l.Internal} }

func (l *Locus) check() error {
	if l.Sites < 1 || l.Sites > MaxCount {
		return fmt.Errorf("it has %d sites; the range is 1 to %d", l.Sites, MaxCount)
	}
	if l.Topology < AB || l.Topology > Unresolved {
		return fmt.Errorf("its topology, %d, is unknown", int(l.Topology))
	}
	lengths := l.lengths()
	for _, length := range append(lengths[:], l.Depth) {
		if valid := length >= 0 && length*float64(l.Sites) <= MaxCount; !valid {
			return fmt.Errorf("a length of %g over %d sites is not between 0 and %d substitutions", length, l.Sites, MaxCount)
		}
	}
	return nil
}

func countTopologies(loci []Locus) (n [4]int) {
	for i := range loci {
		n[loci[i].Topology]++
	}
	return n
}

func meanLengths(loci []Locus) (mean [4]float64) {
	for i := range loci {
		for j, length := range loci[i].lengths() {
			mean[j] += length / float64(len(loci))
		}
	}
	return mean
}
