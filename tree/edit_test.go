package tree_test

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/ramus-phylo/ramus/tree"
)

func TestRootOutgroup(t *testing.T) {
	for _, c := range []struct{ in, outgroup, want string }{
		{"(a:2,b:1,(c:1,(d:1,e:1)70:2)90:3);", "d", "(d:0.5,(e:1,(c:1,(a:2,b:1)90:3)70:2):0.5);"},
		{"(a:2,b:1,(c:1,d:1)90:3);", "a b", "((c:1,d:1)90:1.5,(a:2,b:1)90:1.5);"},
		{"((a:2,b:1)80:1,(c:1,d:1)80:3);", "a", "(a:1,(b:1,(c:1,d:1)80:4):1);"},
		{"((a:1,b:1):1,c:5)r:1;", "c", "((a:1,b:1):1,c:5)r:1;"},
		{"[&U] ((a:1,b:1):1,c:5);", "c", "(c:3,(a:1,b:1):3);"},
		{"(a,b,(c,d)CD)top;", "c", "(c,(d,(a,b)top)CD);"},
		{"(a,b,(c,d)9.5/100)top;", "c", "(c,(d,(a,b)top[&support=9.5/100]));"},
		{"(a,b,(c,d)[&posterior=1,height=2]);", "c", "(c,(d,(a,b)[&posterior=1])[&height=2]);"},
		{"(((a:1,b:1,c:4):1):1);", "c", "(c:2,(a:1,b:1):2);"},
		{"[&U] (a:1,b:3);", "b", "(a:0.5,b:3.5);"},
	} {
		got, err := parse(t, c.in).RootOutgroup(strings.Fields(c.outgroup)...)
		if err != nil || got.String() != c.want || got.Rooting != tree.Rooted {
			t.Errorf("%v on %v: got %v, %v; want %v", c.in, c.outgroup, got, err, c.want)
		}
	}
}

func TestRootingErrors(t *testing.T) {
	tr := parse(t, "((a:1,b:1):1,(c:1,d));")
	for want, outgroup := range map[string][]string{
		`"x" is not a tip`:    {"x"},
		"no branch separates": {"a", "c"},
		"but not all":         {"a", "b", "c", "d"},
		"some of the tips":    nil,
	} {
		_, err := tr.RootOutgroup(outgroup...)
		wantError(t, err, want)
	}
	for _, c := range []struct {
		node     int
		distance float64
		want     string
	}{{0, 0, "cannot root above"}, {9, 0, "not one of"}, {2, 1.5, "not on the branch"}, {2, math.NaN(), "not on the branch"}} {
		_, err := tr.RootAt(c.node, c.distance)
		wantError(t, err, c.want)
	}
	_, err := tr.RootMidpoint()
	wantError(t, err, "has no length")
	big := parse(t, ladder(15))
	_, err = big.RootOutgroup(big.TipNames()[1:14]...)
	wantError(t, err, `"t10", and 3 more from`)
	_, err = parse(t, "(a,b,a);").RootOutgroup("b")
	wantError(t, err, `tips 1 and 3 are both named "a"`)
}

// supports maps each split with two tips or more on both sides to its label.
func supports(t failer, tr *tree.Tree) map[string]string {
	labels := map[string]string{}
	for v, split := range splits(tr) {
		if size := len(strings.Fields(split)); size < 2 || size > tr.NumTips()-2 {
			continue
		}
		if other, ok := labels[split]; ok && other != tr.Nodes[v].Label {
			t.Fatalf("split %q has two labels in %v", split, tr)
		}
		labels[split] = tr.Nodes[v].Label
	}
	return labels
}

func TestRerootingKeepsDistancesAndSupport(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tr := drawTree(t, 2)
		names := splits(tr)
		for v := range tr.Nodes {
			if !tr.Nodes[v].IsTip() {
				tr.Nodes[v].Label = fmt.Sprint(slices.Index(names, names[v]))
			}
		}
		before := tr.String()
		same := func(got *tree.Tree, err error) *tree.Tree {
			check(t, err)
			wantDistances(t, got, tr, 0)
			if got.NumTips() != tr.NumTips() || !maps.Equal(supports(t, got), supports(t, tr)) || tr.String() != before {
				t.Fatalf("%v became %v", before, got)
			}
			return got
		}

		if u := same(tr.Unroot(), nil); u.IsRooted() || len(u.Nodes[u.Root].Children) < min(3, tr.NumTips()) {
			t.Fatalf("%v is not unrooted", u)
		}
		diameter := slices.Max(slices.Collect(maps.Values(tipDistances(tr))))
		if m := same(tr.RootMidpoint()); slices.Max(m.Depths()) != diameter/2 {
			t.Fatalf("%v is not rooted at half of %v", m, diameter)
		}
		v := rapid.IntRange(0, len(tr.Nodes)-1).Draw(t, "node")
		if names[v] == "" {
			return // no tip lies above v
		}
		clade := clades(tr)[v]
		distance := tr.Nodes[v].Length * float64(rapid.IntRange(0, 4).Draw(t, "quarters")) / 4
		at := same(tr.RootAt(v, distance))
		if first := at.Nodes[at.Root].Children[0]; !slices.Equal(clades(at)[first], clade) || at.Nodes[first].Length != distance {
			t.Fatalf("%v is not rooted %v above %v", at, distance, clade)
		}
		out := same(tr.RootOutgroup(strings.Fields(names[v])...))
		if children := out.Nodes[out.Root].Children; len(children) != 2 || splits(out)[children[0]] != names[v] {
			t.Fatalf("%v is not rooted on %v", out, names[v])
		}
	})
}

func TestPrune(t *testing.T) {
	for _, c := range []struct{ in, keep, want string }{
		{"(((a:1,b:1)90:2,c:1)80:4,d:1):7;", "abd", "((a:1,b:1)90:6,d:1):7;"},
		{"(((a:1,b:1)90:2,c:1)80:4,d:1):7;", "ab", "(a:1,b:1);"},
		{"((a:1,b:1)90:2,c:1);", "ac", "(a:3,c:1);"},
		{"((a:1,b:1),c:1);", "ac", "(a,c:1);"},
		{"((a:1,b:1):1,c:1);", "b", "b;"},
		{"((a,b),c,d);", "abc", "[&U] ((a,b),c);"},
	} {
		got, err := parse(t, c.in).Prune(func(name string) bool { return strings.Contains(c.keep, name) })
		if err != nil || got.String() != c.want {
			t.Errorf("%v keeping %v: got %v, %v; want %v", c.in, c.keep, got, err, c.want)
		}
	}
	_, err := parse(t, "(a,b);").Prune(func(string) bool { return false })
	wantError(t, err, "no tip is left")
}

func TestPruneKeepsDistances(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tr := drawTree(t, 1)
		keep := rapid.SliceOfNDistinct(rapid.SampledFrom(tr.TipNames()), 1, -1, rapid.ID).Draw(t, "keep")
		got, err := tr.Prune(func(name string) bool { return slices.Contains(keep, name) })
		check(t, err)
		wantDistances(t, got, tr, 0)
		if got.NumTips() != len(keep) || slices.ContainsFunc(got.Nodes, func(n tree.Node) bool { return len(n.Children) == 1 }) {
			t.Fatalf("%v keeping %v became %v", tr, keep, got)
		}
	})
}

func TestCherriesShareNoBranch(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tr := drawTree(t, 1)
		cherries, err := tr.Cherries()
		check(t, err)
		if len(cherries) != tr.NumTips()/2 {
			t.Fatalf("%d cherries in %v", len(cherries), tr)
		}
		parents, used := tr.Parents(), map[int]bool{}
		for _, c := range cherries {
			if !tr.Nodes[c.A].IsTip() || !tr.Nodes[c.B].IsTip() || c.A == c.B || c.Distance != pathLength(tr, parents, c.A, c.B) {
				t.Fatalf("%+v is not a pair of tips of %v", c, tr)
			}
			for _, v := range path(parents, c.A, c.B) {
				if used[v] {
					t.Fatalf("two cherries of %v share the branch above %d", tr, v)
				}
				used[v] = true
			}
		}
	})
	_, err := parse(t, "(a:1,b);").Cherries()
	wantError(t, err, `"b" has no length`)
}
