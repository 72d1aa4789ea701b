package seq_test

import (
	"errors"
	"io"
	"iter"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"

	"github.com/ramus-phylo/ramus/seq"
)

func collect[T any](items iter.Seq2[T, error]) ([]T, error) {
	var all []T
	for item, err := range items {
		if err != nil {
			return all, err
		}
		all = append(all, item)
	}
	return all, nil
}

// show gives families as "name: row=letters ... inserts", joined by " / ".
func show(families []seq.Family) string {
	var parts []string
	for _, f := range families {
		text := f.Name + ":"
		for _, row := range f.Rows {
			text += " " + row.Header() + "=" + row.Letters
		}
		if f.Insert != nil {
			text += " "
		}
		for _, insert := range f.Insert {
			text += map[bool]string{false: "m", true: "i"}[insert]
		}
		parts = append(parts, text)
	}
	return strings.Join(parts, " / ")
}

type readCase struct{ file, text, want string }

const (
	stockholm = "# STOCKHOLM 1.0\n"
	nexusData = "#NEXUS\nbegin data;\ndimensions ntax=2 nchar=4;\n"
)

var goodFiles = []readCase{
	{"dir/x.fa.gz", "; note\n\n> 01\tsome  text \nAC gt\n;note\n\n.-\n>empty\n>b\nAC", "x: 01 some  text=ACgt-- empty= b=AC"},
	{"PF1.25", ">a\nAcG\n>b\nA-G\n", "PF1.25: a=AcG b=A-G"},
	{"x.a3m", "#3\t1\n>ss_pred\nCH\n>a\nAcdG\n>b\nw-eGk\n", "x: a=-AcdG- b=w-e-Gk imiimi"},
	{"x.A2M", ">a\nAcdG\n>b\nA.eG\n", "x: a=AcdG b=A-eG miim"},
	{"x.a2m", ">a\nAC\n>b\nA-\n", "x: a=AC b=A-"},

	{"x.sto", stockholm + "#=GF AC PF1\n#=GF ID one\na Ac.\nb A..\n#=GC RF x..\n\na G\nb g\n//\n\n" +
		stockholm + "#=GF AC PF2\na ac\n//\n" + stockholm + "a A.\n\nb AC\n//", "one: a=Ac-G b=A--g mimm / PF2: a=ac / x#3: a=A- b=AC"},
	{"x.aln", "CLUSTAL W\n\na  AC-G 3\nb  ACTG 4\n   ** *\na  T 4\nb  - 4\n", "x: a=AC-GT b=ACTG-"},
	{"x.aln", "MUSCLE (3.8) multiple sequence alignment\n\na  0110\nb  0100\n", "x: a=0110 b=0100"},

	{"relaxed", "2 6\nlong_name_one ACG\n TAC\nb\tACGTA-\n", "relaxed: long_name_one=ACGTAC b=ACGTA-"},
	{"strict", " 2 6\nSalmo gairACG\nH. sap    ACC\n\nTAC\nT-C\n", "strict: Salmo gair=ACGTAC H. sap=ACCT-C"},
	{"dots", "2 6\n\na\nACG TAC\nb\n..A .-.\n\nSome prose.\n2 1\n", "dots: a=ACGTAC b=ACAT-C"},
	{"gaps", "2 4\na AC.T\nb .CGT\n", "gaps: a=AC-T b=-CGT"},
	{"paml", "2 6 GI\nG 2 3 3\nHomo sapiens sapiens\nb\n1\nACG\n..A\n4\nTAC\nTAA\n", "paml: Homo sapiens sapiens=ACGTAC b=ACATAA"},
	{"sets", "2 4\n1 0101\n2 0011\n2 2\na AC\nb AG\n2 1\n(a,b);\n", "sets: 1=0101 2=0011 / sets#2: a=AC b=AG"},

	{"x.nex", "\n#nexus [a [nested] note]\nBEGIN DATA; DIMENSIONS NTAX = 2 NCHAR\n= 6; FORMAT DATATYPE=DNA GAP=~ MISSING=0 INTERLEAVE=no;\n" +
		"MATRIX 'it''s' AC[x]G\nT{AG}(c,t) b ..~0{ACGT}.;END;\nbegin paup; matrix junk; end;", "x: it's=ACGTRY b=AC-?NY"},
	{"x.nex", "#NEXUS\nbegin taxa; dimensions ntax=2; taxlabels 'a b' c; end;\nbegin characters; title cox1; dimensions nchar=4;\n" +
		"format datatype=protein interleave matchchar=: equate=\"1={IL} 2=W\";\nmatrix\na_b MK\n2 :.\n\n'a b' {ND}1\nc {AG}2\n;\nend;", "cox1: a b=MKBJ c=M-XW"},
	{"x.nex", nexusData + "format gap=. missing=n datatype=dna; matrix a A.GN b .CGT; end;", "x: a=A-GN b=-CGT"},
}

func TestGoodFiles(t *testing.T) {
	for _, c := range goodFiles {
		for _, text := range []string{c.text, "\ufeff" + strings.ReplaceAll(c.text, "\n", " \r\n"), strings.ReplaceAll(c.text, "\n", "\r\r")} {
			families, err := collect(seq.ScanFamilies(strings.NewReader(text), seq.ReadOptions{Name: c.file}))
			if got := show(families); got != c.want || err != nil {
				t.Errorf("%q\n got %s, %v\nwant %s", text, got, err, c.want)
			}
		}
	}
}

var badFiles = []readCase{
	{"x", " \n\n", "seq: x: no sequences: the file is empty"},
	{"x", "; note\n", "no sequences in this fasta file"},
	{"x", "\nMy data\n>a\nAC\n", "line 2: unknown format, or text before the first record"},
	{"x", "; note\nAC\n>a\nAC\n", "line 2: text before the first record"},
	{"x", ">a\nAC\n>\nAC\n", "line 3: no name"},
	{"x", ">a\nAC>b\nAC\n", `line 2: "a": '>' inside a sequence`},
	{"x", ">a\nAC–T\n", `line 2: "a": '\u2013' after 2 letters`},
	{"x", ">a 1\nAC\n>a 2\nAC\n", `line 3: duplicate name "a", also on line 1`},
	{"x", ">a\nAC\n>b\nA\n", `x: the sequences are not aligned: "a" has length 2 and "b" has length 1`},
	{"x.a3m", ">a\nAC\n>b\nAc\n", `line 3: "b": 1 match columns`},

	{"x", stockholm + "a AC\n", "line 2: the alignment from line 1 has no closing //"},
	{"x", stockholm + "a AC\n" + stockholm + "b AC\n//\n", "line 3: a new alignment starts"},
	{"x", stockholm + "a AC\na AC\n//\n", `line 3: duplicate name "a", also on line 2`},
	{"x", stockholm + "a AC\nb A\n//\n", `line 3: "b": 1 columns, but the row on line 2 has 2`},
	{"x", stockholm + "a A\nb A\n\na C\n\na G\nb G\n//\n", `line 5: "b": the sequence is missing from block 2`},
	{"x", stockholm + "a A\n\na C\nb C\n//\n", `line 5: "b": the sequence is not in the first block`},
	{"x", stockholm + "a\n//\n", "a name with no sequence"},
	{"x", stockholm + "//\n", "no sequences"},
	{"x", stockholm + "a A\n//\nb A\n", `line 4: want "# STOCKHOLM 1.0"`},
	{"x", stockholm + "a A\n//\n" + stockholm + "a A\n//\n", "more than one alignment"},
	{"x", "CLUSTAL\n\na AC\nb AC\n\na GT\n", `"b": the sequence is missing from block 2`},

	{"x", "2\na ACGT\n", "needs a row count and a column count"},
	{"x", "0 4\n", "out of range"},
	{"x", "2 4 P\na ACGT\nb ACGT\n1 1 1 1\n", "site patterns"},
	{"x", "999999999999 999999999999\na ACGT\n", "the header gives"},
	{"x", "3 4\na ACGT\nb ACGT\n", "the header gives 3 rows, but there are 2"},
	{"x", "2 4\na ACGT\nb ACGT\nc ACGA\n", "line 4: more data follows the 2 rows"},
	{"x", "2 4\na\nACGT\nb\nACGT\nc\nACGA\n", "line 6: more data follows"},
	{"x", "2 4\na ACGT\nb ACGT\n\nACGT\nACGA\n", "line 5: more data follows"},
	{"x", "3 4\na ACGT\nb ACG\nc ACGT\n", `line 3: "b": the header gives 4 columns, but there are 3`},
	{"x", "2 4\na ACGT\nb ACGTA\n", `line 3: "b": the header gives 4 columns, but there are 5`},
	{"x", "2 4\na ACGT\nb AC#T\n", `line 3: "b": '#'`},
	{"x", "2 4\na ACGT\na ACGT\n", `line 3: duplicate name "a"`},
	{"x", "2 5\nA CC\nG TT\nC AA\nT GG\n", "both sequential and interleaved"},

	{"x", "#NEXUS\nbegin trees; tree t = (a,b); end;", "no DATA or CHARACTERS block"},
	{"x", "#NEXUS\nbegin data; matrix a A; end;", "needs DIMENSIONS"},
	{"x", "\n\n" + nexusData + "matrix\na ACG\nbb ACGT\n;", `line 7: "a": NCHAR is 4, but the row has 3 columns`},
	{"x", nexusData + "matrix\na ACGT\nb ACGTA\n;", `line 6: "b": NCHAR is 4`},
	{"x", nexusData + "matrix\na ACGT\n;", "NTAX is 2, but the matrix has 1 rows"},
	{"x", nexusData + "matrix\na_b ACGT\n'a b' ACGT\n;", `line 6: duplicate name "a_b", also on line 5`},
	{"x", nexusData + "matrix\na AC.T\nb ACGT\n;", "column 3 of the first row is the match character"},
	{"x", nexusData + "matrix\na AC{GT\n;", "not closed"},
	{"x", nexusData + "matrix\na ACGT\nb AC", "unexpected EOF"},
	{"x", nexusData + "format transpose; matrix;", "transpose is not supported"},
	{"x", nexusData + "format datatype=continuous;", "not a set of sequences"},
	{"x", "#NEXUS\nbegin taxa; taxlabels a; end; begin characters; dimensions nchar=1; matrix b A;", `"b": the taxon is not among`},
}

func TestBadFiles(t *testing.T) {
	for _, c := range badFiles {
		_, err := seq.ReadAlignment(strings.NewReader(c.text), seq.ReadOptions{Name: c.file})
		if parse := new(seq.ParseError); !errors.As(err, &parse) || parse.File != c.file || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q\n got %v\nwant %s", c.text, err, c.want)
		}
	}
}

func TestNamedLayoutSettlesPHYLIP(t *testing.T) {
	for format, want := range map[seq.Format]string{seq.PHYLIPSequential: ": A=CCGTT C=AATGG", seq.PHYLIPInterleaved: ": A=CCCAA G=TTTGG"} {
		families, err := collect(seq.ScanFamilies(strings.NewReader("2 5\nA CC\nG TT\nC AA\nT GG\n"), seq.ReadOptions{Format: format}))
		if got := show(families); got != want {
			t.Errorf("%s: got %s, %v; want %s", format, got, err, want)
		}
	}
}

func TestFailedReadIsNeverTakenForTheEnd(t *testing.T) {
	broken := errors.New("disk fault")
	for _, c := range goodFiles {
		for n := 0; n <= len(c.text); n += 3 {
			r := io.MultiReader(strings.NewReader(c.text[:n]), iotest.ErrReader(broken))
			if _, err := collect(seq.ScanFamilies(r, seq.ReadOptions{Name: c.file})); !errors.Is(err, broken) {
				t.Errorf("%q and a fault give %v", c.text[:n], err)
			}
		}
	}
}

// repeating is an endless file.
type repeating struct {
	text string
	at   int
}

func (r *repeating) Read(p []byte) (int, error) {
	for i := range p {
		p[i], r.at = r.text[r.at], (r.at+1)%len(r.text)
	}
	return len(p), nil
}

func TestEndlessInputIsRefused(t *testing.T) {
	for _, c := range []struct{ start, again string }{
		{"", "\n"}, {">a\n", "A"}, {">a\n", "ACGT\n"}, {"", ">a\n"}, {stockholm, "a A\n\n"}, {"CLUSTAL\n", "\na A\n"},
		{"2 30000\n", "A\n"}, {"999999999 1\n", "a A\n"}, {nexusData + "matrix a ", "A"},
	} {
		r := io.MultiReader(strings.NewReader(c.start), &repeating{text: c.again})
		if _, err := seq.ReadAlignment(r, seq.ReadOptions{MaxBytes: 1 << 16, AllowDuplicates: true}); !errors.Is(err, seq.ErrTooLarge) {
			t.Errorf("%q and endless %q give %v", c.start, c.again, err)
		}
	}
	wide := ">a\n" + strings.Repeat("a", 10000) + "\n" + strings.Repeat(">b\n", 20)
	_, err := seq.ReadAlignment(strings.NewReader(wide), seq.ReadOptions{Format: seq.A3M, MaxBytes: 1 << 16, AllowDuplicates: true})
	wantError(t, err, "too large once its inserts are padded")
}

func TestLimitIsForOneRecord(t *testing.T) {
	for _, record := range []string{">a\nACGT\n", stockholm + "a ACGT\n//\n", "1 4\na ACGT\n", "#NEXUS\nbegin data; dimensions nchar=4; matrix a ACGT; end;\n"} {
		n := 0
		for s, err := range seq.Scan(&repeating{text: record}, seq.ReadOptions{MaxBytes: 1000}) {
			if err != nil || s.Letters != "ACGT" {
				t.Fatalf("copy %d of %q gives %v, %v", n, record, s, err)
			}
			if n++; n == 300 {
				break
			}
		}
	}
}

func TestGenomeOnOneLineOrMany(t *testing.T) {
	line := strings.Repeat("ACGTT", 14)
	want := strings.Repeat(line, 20000)
	a, err := seq.ReadAlignment(strings.NewReader(">a\n"+want+"\n>b\n"+strings.Repeat(line+"\n", 20000)), seq.ReadOptions{})
	if err != nil || a.Rows[0].Letters != want || a.Rows[1].Letters != want {
		t.Errorf("long rows are misread: %v", err)
	}
}

func TestFolders(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{
		"in/b.fa": ">x\nAC\n", "in/a.txt": ">y\nGT\n", "in/.hidden.fa": "junk", "in/README": "Notes", "in/inner/c.fa": ">z\nA\n",
		"in/trees.nex": "#NEXUS\nbegin trees; tree t = (a,b); end;", "bad/d.fa": "title\n>x\nAC\n", "none/README": "Notes",
	} {
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, []byte(text), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	files, skipped, err := seq.ListFiles("in/inner/c.fa", "in")
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff([]string{filepath.Join("in", "README"), filepath.Join("in", "inner"), filepath.Join("in", "trees.nex")}, skipped); diff != "" {
		t.Error(diff)
	}
	if got := show(must(collect(seq.ScanFiles(files, seq.ReadOptions{})))); got != "c: z=A / a.txt: y=GT / b: x=AC" {
		t.Errorf("got %s", got)
	}
	for path, want := range map[string]string{"bad": "d.fa: line 1", "none": "none: no sequences", "absent": "absent"} {
		files, _, err := seq.ListFiles(path)
		if err == nil {
			_, err = collect(seq.ScanFiles(files, seq.ReadOptions{}))
		}
		wantError(t, err, want)
	}
}

// FuzzScanFamilies checks that any input gives a ParseError or sound families.
func FuzzScanFamilies(f *testing.F) {
	for _, c := range append(goodFiles, badFiles...) {
		f.Add(c.text, strings.HasSuffix(c.file, ".a3m"))
	}
	f.Fuzz(func(t *testing.T, text string, a3m bool) {
		opt := seq.ReadOptions{MaxBytes: 1 << 20}
		if a3m {
			opt.Format = seq.A3M
		}
		for family, err := range seq.ScanFamilies(strings.NewReader(text), opt) {
			if err != nil {
				if !errors.As(err, new(*seq.ParseError)) {
					t.Fatalf("%T: %v", err, err)
				}
				return
			}
			if _, err := family.Alignment(); err != nil && (a3m || !strings.Contains(text, ">") && !strings.HasPrefix(text, "\x1f\x8b")) {
				t.Fatal(err)
			}
			for _, row := range family.Rows {
				if row.Name == "" || strings.ContainsFunc(row.Letters, func(c rune) bool { return c <= ' ' || c > '~' || c == '.' }) {
					t.Fatalf("unsound row %q", row)
				}
			}
		}
	})
}
