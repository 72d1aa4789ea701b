package tree_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/ramus-phylo/ramus/tree"
)

var newickCases = []struct{ name, in, out string }{
	{"blanks", " ( a : 1 ,\tb:2.50E-1 ) r : 0 ; ", "(a:1,b:0.25)r:0;"},
	{"missing, zero and negative", "(a,b:0,c:-1e-9);", "(a,b:0,c:-1e-09);"},
	{"only child and no names", "((,),(a));", "((,),(a));"},
	{"one tip", "a:1;", "a:1;"},
	{"wrapped", "(Gin\nkgo:0.\r\n25,\n'a\n b');", "(Ginkgo:0.25,'a b');"},
	{"quotes", `('a;b','it''s',"x, y",'[z]','plain');`, "('a;b','it''s','x, y','[z]',plain);"},
	{"apostrophe in a name", "(d'Arc,E. coli 'K12');", "('d''Arc','E. coli ''K12''');"},
	{"names stay text", "(01,a_b,A/1|2020-01-02,é,x#1)1e2;", "(01,a_b,A/1|2020-01-02,é,x#1)1e2;"},
	{"comments", "[it's; a (tree)] ([x]a[,]:[:]1[a [b] c],b)[;];[end]", "(a:1,b);"},
	{"annotations", `(a[&r=1.5,s={1,{2,3}}]:[&t="x,y"]1[&flag],b);`, `(a[&r=1.5,s={1,{2,3}},t="x,y",flag]:1,b);`},
	{"NHX", "(a:1[&&NHX:S=oak:E=1,2],b);", `(a[&S=oak,E="1,2"]:1,b);`},
	{"PAML", " 3  1\n\n((a #1,b:1 #2)$1,c:2#3, 'd' #4);", "((a[&paml=#1],b[&paml=#2]:1)[&paml=$1],c[&paml=#3]:2,d[&paml=#4]);"},
	{"label like a mark", "(a,b)'#1';", "(a,b)'#1';"},
	{"rooted polytomy", "[&R] (a,b,c);", "[&R] (a,b,c);"},
	{"unrooted pair", "[&u](a,(b,c));", "[&U] (a,(b,c));"},
	{"evident root", "[&R] (a,b);", "(a,b);"},
	{"typed without a semicolon", "(a,b)", "(a,b);"},
	{"whole line without a semicolon", "(a,b):0.5\n", "(a,b):0.5;"},
	{"numbered tips", "(1:2,2:3,3);", "(1:2,2:3,3);"},
}

func TestReadNewick(t *testing.T) {
	for _, c := range newickCases {
		t.Run(c.name, func(t *testing.T) {
			tr, err := tree.Read(iotest.OneByteReader(strings.NewReader(c.in)))
			check(t, err)
			if tr.String() != c.out {
				t.Errorf("got %v, want %v", tr, c.out)
			}
			if diff := cmp.Diff(tr, parse(t, c.in)); diff != "" {
				t.Errorf("Parse differs from Read:\n%s", diff)
			}
		})
	}
}

func TestBadNewick(t *testing.T) {
	for in, want := range map[string]string{
		"":                          "no tree found",
		" [only a comment]\n":       "no tree found",
		">a\nACGT\n":                "line 1: not a Newick",
		">a;size=3\nACGT\n":         "line 1: not a Newick",
		"My trees\n(a,b);":          "line 1: not a Newick",
		"(a,b);\n((a,b),\nc;":       `line 3: a "(" is not closed`,
		"(a,b));":                   `a "(" is missing`,
		"(a,b),c;":                  `a "(" is missing`,
		"(a,b)\n(a,c)\n":            "line 2: unexpected \"(a,c)\" after \"(a,b)\": each tree must end",
		"(a,b)\n(a,c)":              "each tree must end",
		"(a(1),b);":                 "needs quotes",
		"(a:1 b:2);":                `not a finite number: "1 b"`,
		"(a:,b);":                   "not a finite number",
		"(a:NaN,b);":                "not a finite number",
		"(a:1e999,b);":              "not a finite number",
		"(a:1:2,b);":                `unexpected ":2,b)"`,
		"(a],b);":                   `unexpected "],b)"`,
		"((a:0,1,b:0,25):1,5,c:2);": "decimal commas",
		"\n('a,b);\n(c,d);\n":       "quote opened on line 2 is not closed",
		"(a[,b);\n(c,d);\n":         "comment opened on line 1 is not closed",
	} {
		_, err := scanAll(in)
		wantError(t, err, want)
		if perr := new(tree.ParseError); !errors.As(err, &perr) || errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("%q: %v should be a ParseError, and not a cut file", in, err)
		}
		if _, err := tree.Parse(in); err == nil {
			t.Errorf("Parse accepts %q", in)
		}
	}
}

func TestCutNewickIsRecognized(t *testing.T) {
	const first, second = "(a,b);\n", "(('x y':1e-3,b[&r=1]:2)95:1,c:2"
	for n := 1; n <= len(second); n++ {
		trees, err := scanAll(first + second[:n])
		if len(trees) != 1 || !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("%q gives %d trees and %v", second[:n], len(trees), err)
		}
		wantError(t, err, "line 2: the file ends inside tree 2")
	}
}

func TestEncodings(t *testing.T) {
	const text = "(é:1,\nb:2);\n"
	var zipped bytes.Buffer
	z := gzip.NewWriter(&zipped)
	_, err := io.WriteString(z, text)
	check(t, errors.Join(err, z.Close()))
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	check(t, err)
	for _, in := range []string{"\ufeff" + text, strings.ReplaceAll(text, "\n", "\r"), zipped.String(), utf16} {
		if tr, err := tree.Read(strings.NewReader(in)); err != nil || tr.String() != "(é:1,b:2);" {
			t.Errorf("%q gives %v, %v", in, tr, err)
		}
	}
	if _, err := scanAll(zipped.String()[:zipped.Len()-3]); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("a cut gzip stream gives %v", err)
	}
}

func TestScanDoesNotWaitForMoreInput(t *testing.T) {
	tooFar := errors.New("read past the first tree")
	for tr, err := range tree.Scan(io.MultiReader(strings.NewReader("(a,b);"), iotest.ErrReader(tooFar))) {
		if tr == nil {
			t.Fatal(err)
		}
		break
	}
}

func TestReadFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "genes.nwk")
	if _, err := tree.ReadFile(path); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a missing file gives %v", err)
	}
	for text, want := range map[string]string{"(a,b);(a,c);": "several trees", "\n(a,b;": "line 2"} {
		check(t, os.WriteFile(path, []byte(text), 0o600))
		_, err := tree.ReadFile(path)
		wantError(t, err, "tree: "+path, want)
	}
}

func TestWriteRefusesLineBreaks(t *testing.T) {
	tr := parse(t, "(a,b);")
	tr.Nodes[1].Label = "a\nb"
	wantError(t, tree.WriteNewick(io.Discard, tr), "line break")
}

func TestAnnotationsCannotEscapeTheirComment(t *testing.T) {
	tr := parse(t, "(a,b);")
	tr.Nodes[1].Annotations = []tree.Annotation{{Key: "note", Value: "],evil[\n"}}
	if got, want := parse(t, tr.String()).String(), `(a[&note="),evil( "],b);`; got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

// drawAwkwardTree fills a tree with the text and numbers that break writers.
func drawAwkwardTree(t *rapid.T) *tree.Tree {
	text := func(letters string, minLen int) string {
		return rapid.StringOfN(rapid.RuneFrom([]rune(letters)), minLen, 5, -1).Draw(t, "text")
	}
	const inComments = "ab1_ \t\u00a0(){}'\":;,=\\#$&*>é"
	tr := drawTree(t, 1)
	tr.Rooting = rapid.SampledFrom([]tree.Rooting{tree.Rooted, tree.Unrooted}).Draw(t, "rooting")
	taken := map[string]bool{"": true}
	for v := range tr.Nodes {
		node := &tr.Nodes[v]
		for node.Label = text(inComments+"[]", 0); node.IsTip() && taken[node.Label]; {
			node.Label += "x"
		}
		taken[node.Label] = true
		if node.Length, node.HasLength = 0, rapid.Bool().Draw(t, "has length"); node.HasLength {
			node.Length = rapid.Float64().Draw(t, "length")
		}
		node.HasLength = node.HasLength || node.IsTip() && strings.HasPrefix(node.Label, "1") // not a decimal comma
		for range rapid.IntRange(0, 2).Draw(t, "annotations") {
			node.Annotations = append(node.Annotations, tree.Annotation{Key: text(inComments, 1), Value: text(inComments, 0)})
		}
	}
	return tr
}

func wantSameTree(t failer, got, want *tree.Tree) {
	t.Helper()
	type node struct {
		tree.Node
		Degree int
	}
	flatten := func(t *tree.Tree) (nodes []node) {
		for _, v := range t.Preorder() {
			n := node{t.Nodes[v], len(t.Nodes[v].Children)}
			n.Children = nil
			nodes = append(nodes, n)
		}
		return nodes
	}
	if g, w := flatten(got), flatten(want); !reflect.DeepEqual(g, w) || got.IsRooted() != want.IsRooted() {
		t.Fatalf("got  %v\nwant %v\n%s", got, want, cmp.Diff(w, g))
	}
}

func TestRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tr := drawAwkwardTree(t)
		var newick, nexus bytes.Buffer
		check(t, tree.WriteNewick(&newick, tr))
		check(t, tree.WriteNexus(&nexus, tr))
		for _, file := range []*bytes.Buffer{&newick, &nexus} {
			back, err := tree.Read(file)
			check(t, err)
			wantSameTree(t, back, tr)
		}
	})
}

// FuzzScan checks that whatever is read is valid, and is written so that it
// reads back the same.
func FuzzScan(f *testing.F) {
	for _, c := range newickCases {
		f.Add(c.in)
	}
	f.Add(nexusSample)
	f.Add("\xff\xfe")
	f.Fuzz(func(t *testing.T, text string) {
		trees, _ := scanAll(text)
		if tr, err := tree.Parse(text); err == nil {
			trees = append(trees, tr)
		}
		for _, tr := range trees {
			check(t, tr.Validate())
			written := tr.String()
			back, err := tree.Read(strings.NewReader(written))
			if err != nil && strings.Contains(err.Error(), "decimal commas") {
				continue // quotes or blanks had set the numbers apart
			}
			check(t, err)
			if back.String() != written {
				t.Fatalf("%q was read back as %q", written, back)
			}
		}
	})
}

func geneTrees(count, tips int) string {
	rng := rand.New(rand.NewPCG(1, 2))
	var b strings.Builder
	for range count {
		tr := randomTree(rng, tips, binary)
		for v := range tr.Nodes {
			tr.Nodes[v].Length = float64(rng.IntN(1e8)) / 1e10
		}
		b.WriteString(tr.String() + "\n")
	}
	return b.String()
}

func BenchmarkScanGeneTrees(b *testing.B) {
	text := geneTrees(100_000, 7)
	b.SetBytes(int64(len(text)))
	b.ReportAllocs()
	for b.Loop() {
		for _, err := range tree.Scan(strings.NewReader(text)) {
			if err != nil {
				b.Fatal(err)
			}
		}
	}
}

func TestLimits(t *testing.T) {
	for name, newick := range map[string]string{
		"nodes":       "(" + strings.Repeat(",", tree.MaxNodes) + ");",
		"annotations": "(a[&" + strings.Repeat("x,", 1<<16) + "y],b);",
	} {
		if _, err := tree.Parse(newick); !errors.Is(err, tree.ErrTooLarge) || !strings.Contains(err.Error(), name) {
			t.Errorf("too many %s: got %v", name, err)
		}
	}
}
