package coalescent

import (
	"fmt"
	"math"
	"slices"

	"github.com/ramus-phylo/ramus/tree"
)

// A Genealogy is a ranked, timed binary tree with mutations on its branches.
// With n tips, nodes 0 to n−1 are the tips and node n+j is the coalescence of
// rank j, so the root is the last node. Where the population is very small,
// neighboring times can be equal in floating point; the ranks still hold.
type Genealogy struct {
	Times     []float64  // of the n−1 coalescences, the most recent first
	Children  [][2]int32 // the nodes that each coalescence joins
	Mutations []int32    // on the branch above each of the 2n−1 nodes
	Ages      []float64  // of the n tips; nil if all are 0
}

func newGenealogy(tips int) *Genealogy {
	return &Genealogy{
		Times:     make([]float64, tips-1),
		Children:  make([][2]int32, tips-1),
		Mutations: make([]int32, 2*tips-1),
	}
}

// Validate reports whether g is a tree of at least two tips with finite times
// in rising order. The other methods assume so.
func (g *Genealogy) Validate() error {
	n := g.NumTips()
	if n < 2 || len(g.Children) != n-1 || len(g.Mutations) != 2*n-1 {
		return fmt.Errorf("coalescent: genealogy has %d times, %d pairs of children and %d mutation counts",
			len(g.Times), len(g.Children), len(g.Mutations))
	}
	if len(g.Ages) > 0 {
		if err := checkAges(g.Ages, n); err != nil {
			return err
		}
	}
	joined := make([]bool, 2*n-1)
	for j, t := range g.Times {
		if !(t >= 0 && t >= g.Times[max(j-1, 0)] && t <= math.MaxFloat64) {
			return fmt.Errorf("coalescent: genealogy: time %g of rank %d is out of order or not finite", t, j)
		}
		for _, v := range g.Children[j] {
			if v < 0 || int(v) >= n+j || joined[v] || g.Mutations[v] < 0 || g.Time(int(v)) > t {
				return fmt.Errorf("coalescent: genealogy: node %d cannot be a child of rank %d", v, j)
			}
			joined[v] = true
		}
	}
	return nil
}

func checkAges(ages []float64, tips int) error {
	if len(ages) != tips {
		return fmt.Errorf("coalescent: %d ages for %d tips", len(ages), tips)
	}
	for tip, age := range ages {
		if !(age >= 0 && age <= math.MaxFloat64) {
			return fmt.Errorf("coalescent: tip %d has the age %g, which is negative or not finite", tip, age)
		}
	}
	return nil
}

// NumTips returns the number of tips.
func (g *Genealogy) NumTips() int { return len(g.Times) + 1 }

// Time returns the age of node v.
func (g *Genealogy) Time(v int) float64 {
	switch {
	case v >= g.NumTips():
		return g.Times[v-g.NumTips()]
	case len(g.Ages) > 0:
		return g.Ages[v]
	}
	return 0
}

// Height returns the time to the most recent common ancestor (TMRCA), counted
// back from the latest tip.
func (g *Genealogy) Height() float64 {
	if len(g.Ages) > 0 {
		return g.RootTime() - slices.Min(g.Ages)
	}
	return g.RootTime()
}

// RootTime returns the age of the root.
func (g *Genealogy) RootTime() float64 { return g.Times[len(g.Times)-1] }

// Length returns the sum of the branch lengths.
func (g *Genealogy) Length() float64 {
	sum := g.RootTime()
	for _, t := range g.Times {
		sum += t
	}
	for _, age := range g.Ages {
		sum -= age
	}
	return sum
}

// Tree returns g with the same node numbers, names[i] on tip i and every length
// multiplied by unit. It panics unless each tip has a name.
func (g *Genealogy) Tree(names []string, unit float64) *tree.Tree {
	n := g.NumTips()
	t := &tree.Tree{Nodes: make([]tree.Node, 2*n-1), Root: 2*n - 2, Rooting: tree.Rooted}
	for tip := range n {
		t.Nodes[tip].Label = names[tip]
	}
	children := make([]int, 2*(n-1))
	for j, pair := range g.Children {
		for side, v := range pair {
			children[2*j+side] = int(v)
			t.Nodes[v].Length, t.Nodes[v].HasLength = unit*(g.Times[j]-g.Time(int(v))), true
		}
		t.Nodes[n+j].Children = children[2*j : 2*j+2 : 2*j+2]
	}
	return t
}

// Carriers returns, for each mutation, the tips below it in rising order: the
// input of [NewPhylogeny]. Mutations on one branch share a slice.
func (g *Genealogy) Carriers() [][]int {
	n := g.NumTips()
	parent := make([]int, 2*n-1)
	for j, pair := range g.Children {
		parent[pair[0]], parent[pair[1]] = n+j, n+j
	}
	below := make([][]int, 2*n-2)
	for tip := range n {
		for v := tip; v < len(below); v = parent[v] {
			if g.Mutations[v] > 0 {
				below[v] = append(below[v], tip)
			}
		}
	}
	var carriers [][]int
	for v, tips := range below {
		for range g.Mutations[v] {
			carriers = append(carriers, tips)
		}
	}
	return carriers
}

// An FMatrix encodes a ranked tree without its labels or times (Kim, Rosenberg
// and Palacios 2020). Intervals count from 0 at the root, so that interval i has
// i+2 branches. For j ≤ i, F[i][j] is the number of branches that span every
// interval from j to i. Only that lower triangle is stored.
type FMatrix [][]int32

// FMatrix returns the F matrix of g, in time and memory that grow as n².
func (g *Genealogy) FMatrix() FMatrix {
	n := g.NumTips()
	born := make([]int, 2*n-1)   // first interval of the branch above each node
	cohort := make([]int32, n-1) // living branches by their first interval
	f := make(FMatrix, n-1)
	for i := range f {
		j := n - 2 - i
		if i > 0 {
			cohort[born[n+j]]--
		}
		cohort[i] = 2
		born[g.Children[j][0]], born[g.Children[j][1]] = i, i
		f[i] = make([]int32, i+1)
		sum := int32(0)
		for first := range f[i] {
			sum += cohort[first]
			f[i][first] = sum
		}
	}
	return f
}

// Distance returns the Frobenius distance √Σ(F_ij − G_ij)² between the matrices
// of two trees with the same number of tips.
func (f FMatrix) Distance(g FMatrix) (float64, error) {
	if len(f) != len(g) {
		return 0, fmt.Errorf("coalescent: F matrices of %d and %d tips have no distance", len(f)+1, len(g)+1)
	}
	sum := 0.0
	for i, row := range f {
		for j, x := range row {
			d := float64(x - g[i][j])
			sum += d * d
		}
	}
	return math.Sqrt(sum), nil
}
