package tree_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/ramus-phylo/ramus/tree"
)

func TestTraversalsMatchRecursion(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tr := drawTree(t, 1)
		var pre, post, tips []int
		parents, depths := make([]int, len(tr.Nodes)), make([]float64, len(tr.Nodes))
		var visit func(v, parent int, depth float64)
		visit = func(v, parent int, depth float64) {
			pre, parents[v], depths[v] = append(pre, v), parent, depth
			if len(tr.Nodes[v].Children) == 0 {
				tips = append(tips, v)
			}
			for _, c := range tr.Nodes[v].Children {
				visit(c, v, depth+tr.Nodes[c].Length)
			}
			post = append(post, v)
		}
		visit(tr.Root, -1, 0)
		if !slices.Equal(tr.Preorder(), pre) || !slices.Equal(tr.Postorder(), post) || !slices.Equal(tr.Tips(), tips) ||
			!slices.Equal(tr.Parents(), parents) || !slices.Equal(tr.Depths(), depths) || tr.NumTips() != len(tips) {
			t.Fatalf("a traversal of %v is wrong", tr)
		}
	})
}

func TestValidate(t *testing.T) {
	for want, tr := range map[string]*tree.Tree{
		"no nodes":       {},
		"root 3":         {Nodes: make([]tree.Node, 1), Root: 3},
		"child 5":        {Nodes: []tree.Node{{Children: []int{5}}}},
		"node 0 is reac": {Nodes: []tree.Node{{Children: []int{1}}, {Children: []int{0}}}},
		"node 1 is reac": {Nodes: []tree.Node{{Children: []int{1, 1}}, {}}},
		"not connected":  {Nodes: make([]tree.Node, 2)},
		"length NaN":     {Nodes: []tree.Node{{Length: math.NaN(), HasLength: true}}},
	} {
		wantError(t, tr.Validate(), want)
		wantError(t, tree.WriteNewick(new(strings.Builder), tr), want)
		wantError(t, tree.WriteNexus(new(strings.Builder), tr), want)
	}
}

func TestCheckLengthsNamesTheBranch(t *testing.T) {
	check(t, parse(t, "((a:0,b:1):1,c:1);").CheckLengths())
	wantError(t, parse(t, "((a:1,b:-0.5):1,c:1);").CheckLengths(), `"b"`, "negative length -0.5")
	wantError(t, parse(t, "((a:1,b:1)95,c:1);").CheckLengths(), `ancestor of "a" and "b" has no length`)
}

func TestCloneSharesNothing(t *testing.T) {
	const text = "((a[&x=1],b),(c,d));"
	tr := parse(t, text)
	c := tr.Clone()
	c.Nodes[2].Annotations[0].Value = "2"
	c.Nodes[0].Children = append(c.Nodes[0].Children, 6)
	c.Nodes[1].Children[1] = 5
	if tr.String() != text || !slices.Equal(c.Nodes[1].Children, []int{2, 5}) {
		t.Errorf("the original is now %v, and the copy has children %v", tr, c.Nodes[1].Children)
	}
}

func TestDeepLadder(t *testing.T) {
	const n = 20_000
	text := ladder(n)
	tr, err := tree.Read(strings.NewReader(text))
	check(t, err)
	if tr.String() != text {
		t.Error("the ladder is not written as it was read")
	}
	rerooted, err := tr.RootOutgroup("t0")
	check(t, err)
	centered, err := rerooted.RootMidpoint()
	check(t, err)
	if depth := slices.Max(centered.Depths()); depth != n/2 || centered.Length() != tr.Length() {
		t.Errorf("midpoint rooting gives depth %v and length %v", depth, centered.Length())
	}
	pruned, err := tr.Prune(func(name string) bool { return name == "t0" || name == "t19999" })
	check(t, err)
	if want := "(t0:19999,t19999:1):1;"; pruned.String() != want {
		t.Errorf("pruned to %v, want %v", pruned, want)
	}
}
