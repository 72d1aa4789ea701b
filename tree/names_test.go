package tree_test

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/ramus-phylo/ramus/tree"
)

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
