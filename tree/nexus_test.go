package tree_test

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ramus-phylo/ramus/tree"
)

const nexusSample = `[made by a program; it's old]
#nexus
BEGIN TAXA; TITLE woods; DIMENSIONS NTAX=3; TAXLABELS oak 'red ash' elm; END;
begin taxa; title other; taxlabels x y z; endblock;
begin notes; tree not = a tree; text='a;b'; end;
Begin Trees; [a [nested] comment]
	Translate 7 oak, k red_ash,
		oak2 7,;
	TREE * first = [&R] ((7:1,k:2)7:3,oak2:4,elm);
	tree 'second one' [&lnP=-1.5] = [&U] [&W 1/2] (red_ash,
		(oak,2));
	utree *third=(7,k);
End;
begin trees; link taxa=woods;
	tree* numbered = (3,(1,2),4);
`

func TestReadNexus(t *testing.T) {
	trees, err := scanAll(nexusSample)
	check(t, err)
	var got []string
	for _, tr := range trees {
		got = append(got, tr.Name+": "+tr.String())
	}
	want := []string{
		"first: [&R] ((oak:1,'red ash':2)7:3,7:4,elm);",
		"second one: [&U] ('red ash',(oak,2));",
		"third: [&U] (oak,'red ash');",
		"numbered: (elm,(oak,'red ash'),4);",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestBadNexus(t *testing.T) {
	const start = "#NEXUS\nbegin trees;\n"
	for in, want := range map[string]string{
		"#NEXUS\nbegin data; end;":                     "no tree found",
		"#NEXUS\ntree a = (a,b);":                      `line 2: a tree stands outside`,
		start + "translate 1 a,\n1 b;":                 `line 4: the Translate key "1" stands for both "a" and "b"`,
		start + "translate 1 red ash, 2 b;":            `line 3: the Translate entry "1 red"`,
		"#NEXUS\nbegin trees\ntree a = (a,b);":         `line 2: the "begin" command holds a tree`,
		start + "tre a = (a,b);tree b = (a,b);":        `line 3: the "tre" command holds a tree`,
		start + "tree (a,b);":                          "line 3: a tree must be written",
		start + "tree a = ;":                           "line 3: not a Newick",
		start + "tree a = (a,b)\ntree b = (a,b);":      "line 4: unexpected",
		start + "tree a = (a,b)\nend;":                 "line 3: the tree before End has no semicolon",
		start + "tree a = ('a,b);\ntree b = (a,b);\n ": "quote opened on line 3",
	} {
		_, err := scanAll(in)
		wantError(t, err, want)
	}
}

var woods = []string{"oak", "elm", "red ash"}

func sample(t *testing.T, i int) *tree.Tree {
	tr := parse(t, fmt.Sprintf("((elm:1e-07,oak:1e-07):%d,'red ash'[&rate=1.5]:1):0;", i))
	tr.Name = fmt.Sprint("STATE_", i)
	return tr
}

const woodsFile = `#NEXUS
Begin taxa;
	Dimensions ntax=3;
	Taxlabels
		oak
		elm
		'red ash'
		;
End;
Begin trees;
	Translate
		1 oak,
		2 elm,
		3 'red ash'
;
tree STATE_0 = [&R] ((2:1e-07,1:1e-07):0,3[&rate=1.5]:1):0;
tree STATE_1 = [&R] ((2:1e-07,1:1e-07):1,3[&rate=1.5]:1):0;
End;
`

func TestNexusWriter(t *testing.T) {
	var out strings.Builder
	w, err := tree.NewNexusWriter(&out, woods)
	check(t, err)
	check(t, w.Write(sample(t, 0)))
	wantError(t, w.Write(parse(t, "(oak,elm,yew);")), `tip "yew"`)
	wantError(t, w.Write(parse(t, "(oak,elm,oak);")), `two tips named "oak"`)
	wantError(t, w.Write(parse(t, "(oak,elm);")), `lacks the file's taxon "red ash"`)
	check(t, errors.Join(w.Write(sample(t, 1)), w.Close(), w.Close()))
	wantError(t, w.Write(sample(t, 2)), "closed")
	if diff := cmp.Diff(woodsFile, out.String()); diff != "" {
		t.Error(diff)
	}
	_, err = tree.NewNexusWriter(&out, []string{"a", "b", "a"})
	wantError(t, err, `taxa 1 and 3 are both named "a"`)
}

func TestFailedWriteIsReported(t *testing.T) {
	f, err := os.Create(filepath.Join(t.TempDir(), "trees.nex"))
	check(t, err)
	w, err := tree.NewNexusWriter(f, woods)
	check(t, errors.Join(err, f.Close()))
	for _, err := range []error{w.Write(sample(t, 0)), w.Close(), tree.WriteNewick(f, sample(t, 0))} {
		if !errors.Is(err, os.ErrClosed) {
			t.Errorf("got %v", err)
		}
	}
}

func TestKilledChainIsRead(t *testing.T) {
	start, end := strings.Index(woodsFile, "tree STATE_1"), strings.LastIndex(woodsFile, "\nEnd;")
	for n := start; n <= end; n++ {
		trees, err := scanAll(woodsFile[:n])
		whole, cut := 1+(n-start)/(end-start), start < n && n < end
		if len(trees) != whole || (err != nil) != cut || errors.Is(err, io.ErrUnexpectedEOF) != cut {
			t.Errorf("%q gives %d trees and %v", woodsFile[start:n], len(trees), err)
		}
	}
}

func TestResumeAfterAKillAtAnyByte(t *testing.T) {
	f, err := os.Create(filepath.Join(t.TempDir(), "trees.nex"))
	check(t, err)
	t.Cleanup(func() { check(t, f.Close()) })
	for n := range len(woodsFile) + 1 {
		for keep := range 3 {
			_, err := f.WriteAt([]byte(woodsFile[:n]), 0)
			check(t, errors.Join(err, f.Truncate(int64(n))))
			want := woodsFile
			w, err := tree.ResumeNexusWriter(f, woods, keep)
			if keep > strings.Count(woodsFile[:n], ":0;\n") {
				wantError(t, err, "whole trees")
				want = woodsFile[:n]
			} else {
				check(t, err)
				for i := keep; i < 2; i++ {
					check(t, w.Write(sample(t, i)))
				}
				check(t, w.Close())
			}
			if got, err := os.ReadFile(f.Name()); err != nil || string(got) != want {
				t.Fatalf("killed at %d, keeping %d: %v\n%s", n, keep, err, got)
			}
		}
	}
	_, err = tree.ResumeNexusWriter(f, []string{"elm", "oak", "red ash"}, 0)
	wantError(t, err, "not begun with these taxa")
}

func BenchmarkNexusWriter(b *testing.B) {
	tr := randomTree(rand.New(rand.NewPCG(1, 2)), 2500, binary)
	w, err := tree.NewNexusWriter(io.Discard, tr.TipNames())
	check(b, err)
	b.ReportAllocs()
	for b.Loop() {
		check(b, w.Write(tr))
	}
}
