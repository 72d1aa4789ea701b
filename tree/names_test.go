package tree_test

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/ramus-phylo/ramus/tree"
)

func TestMatchTips(t *testing.T) {
	for _, c := range []struct {
		tree, names, headers string
		want                 []int
		err                  string
	}{
		{tree: "(a,b,c);", names: "c|a|b", want: []int{3, 1, 2}},
		{tree: "('a b',c_d);", names: "c d|a_b", want: []int{2, 1}},
		{tree: "('a b',a_b);", names: "a_b|a b", want: []int{2, 1}},
		{tree: "(Pan_paniscus,'Pan troglodytes',x);", names: "Pan|Pan|x", headers: "Pan troglodytes|Pan paniscus|x gene", want: []int{2, 1, 3}},
		{tree: "(1,b,c);", names: "01|b", err: `only in the tree: "1", "c"; only in the data: "01"`},
		{tree: "('a b_c','a_b c');", names: "a b c|a_b_c", err: "do not match"},
		{tree: "(a,b);", names: "a|b|a", err: `1 and 3 are both named "a"`},
		{tree: "(a,b,b);", names: "a|b", err: `tips 2 and 3 are both named "b"`},
		{tree: ladder(15), names: "t0", err: `"t10", and 4 more; only in the data: none`},
		{tree: "(a,b);", names: "a|b", headers: "a", err: "1 aliases for 2 names"},
	} {
		var aliases [][]string
		if c.headers != "" {
			aliases = append(aliases, strings.Split(c.headers, "|"))
		}
		got, err := parse(t, c.tree).MatchTips(strings.Split(c.names, "|"), aliases...)
		if c.err != "" {
			wantError(t, err, c.err)
		} else if err != nil || !slices.Equal(got, c.want) {
			t.Errorf("%v with %v: got %v, %v; want %v", c.tree, c.names, got, err, c.want)
		}
	}
}

func TestLabelInner(t *testing.T) {
	for in, want := range map[string]string{
		"((a,b),(c,d)CD);":            "((a,b)N2,(c,d)CD)N1;",
		"((N1,b),(c,d)N2);":           "((N1,b)N4,(c,d)N2)N3;",
		"((a,b)6,(c,d)7)5;":           "((a,b)6,(c,d)7)5;",
		"(((a,b)100,c)100,(d,e)95)r;": "(((a,b)N2/100,c)N1/100,(d,e)N3/95)r;",
		"((a,b)a,c)r;":                "((a,b)N1/a,c)r;",
	} {
		tr := parse(t, in)
		if tr.LabelInner("N"); tr.String() != want {
			t.Errorf("%v became %v, want %v", in, tr, want)
		}
	}
}

func TestPlainNamesAreDistinctAndPlain(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.StringOfN(rapid.RuneFrom([]rune("a_2 ',[;")), 0, 4, -1)
		names := rapid.SliceOfDistinct(name, rapid.ID).Draw(t, "names")
		plain := tree.PlainNames(names)
		for i, p := range plain {
			wasPlain := names[i] != "" && !strings.ContainsAny(names[i], " ',[;")
			if p == "" || strings.ContainsAny(p, " ',[;") || slices.Index(plain, p) != i || wasPlain && p != names[i] {
				t.Fatalf("%q became %q", names, plain)
			}
		}
	})
}
