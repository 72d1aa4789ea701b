package seq_test

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/ramus-phylo/ramus/internal/testenv"
	"github.com/ramus-phylo/ramus/seq"
)

// A sample is a file from another program, with its reading by independent tools.
type sample struct {
	path, format, result string
	summary              string // sets, rows, columns, first name and digest
}

func samples(t *testing.T, formats ...string) []sample {
	t.Helper()
	var all []sample
	for _, folder := range []string{"formats/public", "formats/field"} {
		table := testenv.Data(t, folder+"/expected.tsv")
		for line := range strings.Lines(string(readFile(t, table))) {
			cells := strings.Split(line, "\t")
			for _, format := range formats {
				if cells[1] == format {
					all = append(all, sample{filepath.Join(filepath.Dir(table), cells[0]), format, cells[2], strings.Join(cells[3:8], " ")})
				}
			}
		}
	}
	if len(all) == 0 {
		t.Fatalf("no samples of %v", formats)
	}
	return all
}

func readFile(tb testing.TB, path string) []byte {
	tb.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		tb.Fatal(err)
	}
	return data
}

func summarize(families []seq.Family, format string) string {
	a2m := format == "a2m" || format == "a3m"
	hash := sha256.New()
	for _, f := range families {
		for _, row := range f.Rows {
			letters := []byte(strings.ToUpper(row.Letters))
			if a2m {
				letters = letters[:0]
				for j, c := range []byte(row.Letters) {
					if c != '-' || f.Insert == nil || !f.Insert[j] {
						letters = append(letters, c)
					}
				}
			}
			hash.Write(fmt.Appendf(nil, "%s\t%s\n", row.Name, letters))
		}
	}
	first, columns := seq.Alignment(families[0]), "ragged"
	if a2m {
		first = first.MatchColumns()
	}
	if families[0].Aligned() {
		columns = strconv.Itoa(first.Columns())
	}
	return fmt.Sprintf("%d %d %s %s %x", len(families), len(first.Rows), columns, first.Rows[0].Name, hash.Sum(nil)[:8])
}

// checkRefusal checks the error for a sample that must be refused.
func checkRefusal(t *testing.T, s sample, err error, wording map[string]string) {
	t.Helper()
	want, ok := wording[filepath.Base(s.path)]
	var parse *seq.ParseError
	if !ok || !errors.As(err, &parse) || !strings.Contains(err.Error(), want) || parse.File != s.path {
		t.Errorf("got error %v, want %q for %s", err, want, s.result)
	}
}

func TestSamplesOfOtherPrograms(t *testing.T) {
	wording := map[string]string{
		"dups.fasta":        `duplicate name "alpha", also on line 1`,
		"aster_pearson.pro": "line 1: unknown format, or text before the first record",
		"phylip.ambig.1":    "both sequential and interleaved",
		"phylip.bad.4":      "column count",
		"stockholm.bad.2":   `"seq2": the sequence is missing from block 2`,
		"stockholm.bad.4":   "no closing //",
	}
	for _, s := range samples(t, "fasta", "a2m", "a3m", "stockholm", "phylip", "clustal", "nexus") {
		t.Run(filepath.Base(s.path), func(t *testing.T) {
			opt := seq.ReadOptions{Name: s.path}
			if s.format == "a2m" {
				opt.Format = seq.A2M
			}
			families, err := collect(seq.ScanFamilies(bytes.NewReader(readFile(t, s.path)), opt))
			if s.result != "ok" {
				checkRefusal(t, s, err, wording)
			} else if err != nil {
				t.Fatal(err)
			} else if got := summarize(families, s.format); got != s.summary {
				t.Errorf("got %s, want %s", got, s.summary)
			}
		})
	}
}

func TestSampleWithTwoLayouts(t *testing.T) {
	path := testenv.Data(t, "formats/public/easel/phylip.ambig.1")
	for format, digest := range map[seq.Format]string{seq.PHYLIPInterleaved: "6c90d75f190c2642", seq.PHYLIPSequential: "04a7bdcecd2eefb3"} {
		families, err := collect(seq.ScanFiles([]string{path}, seq.ReadOptions{Format: format}))
		if err != nil {
			t.Fatal(err)
		}
		if got := summarize(families, "phylip"); !strings.HasSuffix(got, digest) {
			t.Errorf("%s: got %s, want digest %s", format, got, digest)
		}
	}
}

func TestSampleInsertColumns(t *testing.T) {
	for file, want := range map[string]int{
		"public/biopython/globins45.ali":  7,
		"public/biopython/pfam5.seed.txt": 0,
		"field/inserts.sto":               3,
		"field/inserts.a3m":               3,
	} {
		families, err := collect(seq.ScanFiles([]string{testenv.Data(t, "formats/"+file)}, seq.ReadOptions{}))
		if err != nil {
			t.Fatal(err)
		}
		a := seq.Alignment(families[0])
		if got := a.Columns() - a.MatchColumns().Columns(); got != want {
			t.Errorf("%s: %d insert columns, want %d", file, got, want)
		}
	}
}

func TestSamplesOfVariableSites(t *testing.T) {
	for _, s := range samples(t, "vcf", "ms") {
		all, err := collect(seq.ScanVariants(bytes.NewReader(readFile(t, s.path)), seq.VariantOptions{ReadOptions: seq.ReadOptions{Name: s.path}}))
		if s.result != "ok" {
			checkRefusal(t, s, err, map[string]string{"passed_ploidy_000.vcf": `"HG00096": the call "0|0|1" at position 61462 of "1" is heterozygous`})
			continue
		}
		if err != nil {
			t.Fatal(err)
		}
		var families []seq.Family
		for _, v := range all {
			families = append(families, seq.Family(v.Alignment()))
		}
		if got := summarize(families, s.format); got != s.summary {
			t.Errorf("%s: got %s, want %s", s.path, got, s.summary)
		}
	}
}

// The alignment of the Finnish samples was made from the VCF by other tools, from
// the records with one ALT in positions 576 to 16024.
func TestVCFAgreesWithItsAlignment(t *testing.T) {
	read := func(name string, opt seq.VariantOptions) seq.Variants {
		return must(seq.ReadVariants(bytes.NewReader(readFile(t, testenv.Data(t, name))), opt))
	}
	aligned := read("mtdna/FIN.fasta.gz", seq.VariantOptions{})
	called := read("mtdna/1000g-chrMT.vcf.gz", seq.VariantOptions{Samples: aligned.Samples, Region: seq.Region{Start: 576, End: 16024}})
	calls := map[int][]byte{}
	for _, site := range called.Sites {
		calls[site.Position-575] = site.Calls
	}
	variable := 0
	for _, site := range aligned.Sites {
		if site.Missing() > 0 {
			continue
		}
		if variable++; !bytes.Equal(site.Calls, calls[site.Position]) {
			t.Errorf("column %d is %s, but the VCF has %s", site.Position, site.Calls, calls[site.Position])
		}
	}
	if variable != 232 || aligned.Length != 15449 || called.Length != 15449 || aligned.Skipped.Constant != 15448-232 {
		t.Errorf("%d variable sites; lengths %d and %d; %+v", variable, aligned.Length, called.Length, aligned.Skipped)
	}
	if s := called.Skipped; len(called.Sites)+s.NotSNP+s.OutOfRegion != 3892 || s.Filtered != 0 {
		t.Errorf("%d sites and %+v do not make up the 3892 records", len(called.Sites), s)
	}
}

func BenchmarkReadVCF(b *testing.B) {
	data := readFile(b, testenv.Data(b, "mtdna/1000g-chrMT.vcf.gz"))
	b.ReportAllocs()
	for b.Loop() {
		must(seq.ReadVariants(bytes.NewReader(data), seq.VariantOptions{}))
	}
}

func BenchmarkScanPfam(b *testing.B) {
	data := readFile(b, testenv.Data(b, "pfam/train.sto.gz"))
	b.ReportAllocs()
	for b.Loop() {
		if _, err := collect(seq.ScanFamilies(bytes.NewReader(data), seq.ReadOptions{})); err != nil {
			b.Fatal(err)
		}
	}
}
