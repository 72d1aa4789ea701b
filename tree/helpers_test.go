package tree_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/ramus-phylo/ramus/tree"
)

// failer is what testing.T and rapid.T share.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func parse(t failer, newick string) *tree.Tree {
	t.Helper()
	tr, err := tree.Parse(newick)
	check(t, err)
	return tr
}

func check(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v, want one with %q", err, part)
		}
	}
}

func scanAll(text string) (trees []*tree.Tree, err error) {
	for t, err := range tree.Scan(strings.NewReader(text)) {
		if err != nil {
			return trees, err
		}
		trees = append(trees, t)
	}
	return trees, nil
}

// randomTree joins n tips t0, t1, ... at random, with as many children for each
// inner node as arity says. Lengths are multiples of 1/64, so sums are exact.
func randomTree(rng *rand.Rand, n int, arity func() int) *tree.Tree {
	t := &tree.Tree{}
	var free []int
	add := func(node tree.Node) {
		node.Length, node.HasLength = float64(1+rng.IntN(64))/64, true
		free = append(free, len(t.Nodes))
		t.Nodes = append(t.Nodes, node)
	}
	for i := range n {
		add(tree.Node{Label: fmt.Sprint("t", i)})
	}
	for len(free) > 1 {
		var children []int
		for range min(arity(), len(free)) {
			i, last := rng.IntN(len(free)), len(free)-1
			children = append(children, free[i])
			free[i], free = free[last], free[:last]
		}
		add(tree.Node{Children: children})
	}
	t.Root = free[0]
	return t
}

func binary() int { return 2 }

// drawTree draws a tree with polytomies, only children and zero lengths.
func drawTree(t *rapid.T, minTips int) *tree.Tree {
	rng := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 1))
	tr := randomTree(rng, rapid.IntRange(minTips, 12).Draw(t, "tips"), func() int { return []int{1, 2, 2, 2, 3, 4}[rng.IntN(6)] })
	if rng.IntN(8) == 0 {
		tr.Nodes = append(tr.Nodes, tree.Node{Children: []int{tr.Root}})
		tr.Root = len(tr.Nodes) - 1
	}
	for v := range tr.Nodes {
		if rng.IntN(8) == 0 {
			tr.Nodes[v].Length = 0
		}
	}
	return tr
}

// ladder is ((...(t0,t1),t2)...) with unit lengths.
func ladder(n int) string {
	var b strings.Builder
	b.WriteString(strings.Repeat("(", n-1) + "t0:1")
	for i := 1; i < n; i++ {
		fmt.Fprintf(&b, ",t%d:1):1", i)
	}
	return b.String() + ";"
}

// path lists the nodes whose branches lie between a and b.
func path(parents []int, a, b int) []int {
	var up []int
	for ; a >= 0; a = parents[a] {
		up = append(up, a)
	}
	var down []int
	for ; !slices.Contains(up, b); b = parents[b] {
		down = append(down, b)
	}
	return append(up[:slices.Index(up, b)], down...)
}

func pathLength(t *tree.Tree, parents []int, a, b int) (sum float64) {
	for _, v := range path(parents, a, b) {
		sum += t.Nodes[v].Length
	}
	return sum
}

func tipDistances(t *tree.Tree) map[[2]string]float64 {
	distances, parents, tips := map[[2]string]float64{}, t.Parents(), t.Tips()
	for _, a := range tips {
		for _, b := range tips {
			distances[[2]string{t.Nodes[a].Label, t.Nodes[b].Label}] = pathLength(t, parents, a, b)
		}
	}
	return distances
}

// wantDistances checks that the tips of got are as far apart as they are in want.
func wantDistances(t failer, got, want *tree.Tree, tolerance float64) {
	t.Helper()
	check(t, got.Validate())
	wanted := tipDistances(want)
	for pair, d := range tipDistances(got) {
		if w, ok := wanted[pair]; !ok || math.Abs(d-w) > tolerance {
			t.Fatalf("%q are %v apart in\n%v, and %v in\n%v", pair, d, got, w, want)
		}
	}
}

// clades returns the sorted tip names below each node.
func clades(t *tree.Tree) [][]string {
	below := make([][]string, len(t.Nodes))
	for _, v := range t.Postorder() {
		if t.Nodes[v].IsTip() {
			below[v] = []string{t.Nodes[v].Label}
		}
		for _, c := range t.Nodes[v].Children {
			below[v] = append(below[v], below[c]...)
		}
		slices.Sort(below[v])
	}
	return below
}

// splits names the branch above each node by the side without the first name.
func splits(t *tree.Tree) []string {
	below := clades(t)
	all := below[t.Root]
	names := make([]string, len(below))
	for v, side := range below {
		if side[0] == all[0] {
			side = slices.DeleteFunc(slices.Clone(all), func(name string) bool { return slices.Contains(below[v], name) })
		}
		names[v] = strings.Join(side, " ")
	}
	return names
}
