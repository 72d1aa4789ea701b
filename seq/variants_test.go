package seq_test

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/ramus-phylo/ramus/seq"
)

// vcf makes a file of samples a, b and c from records "CHROM POS REF ALT FILTER calls".
func vcf(records ...string) string {
	text := "##fileformat=VCFv4.2\n##contig=<ID=mt,length=100>\n##contig=<length=50,ID=y>\n" +
		"#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\ta\tb\tc\n"
	for _, record := range records {
		f := strings.Fields(record)
		text += strings.Join(append([]string{f[0], f[1], ".", f[2], f[3], ".", f[4], ".", "GT:DP"}, f[5:]...), "\t") + "\n"
	}
	return text
}

const ms = "/opt/bin/mspms 3 2 -t 2 -T\n1\n\n//\n[5](1:1,(2:1,3:1):1);\nsegsites: 2\npositions: 0.5 0.5 \n10\n01\n01\n"

func showVariants(v seq.Variants) string {
	text := fmt.Sprint(v.Samples)
	for _, site := range v.Sites {
		text += fmt.Sprintf(" %s%d=%s", site.Contig, site.Position, site.Calls)
	}
	return text + fmt.Sprint(" length ", v.Length, " ", v.Skipped, " ", strings.Join(v.Notes, " / "))
}

type variantCase struct {
	text string
	opt  seq.VariantOptions
	want string // a part of the result or of the error
}

func within(region string) seq.VariantOptions {
	return seq.VariantOptions{Region: must(seq.ParseRegion(region))}
}

func only(samples ...string) seq.VariantOptions { return seq.VariantOptions{Samples: samples} }

var (
	whole      seq.VariantOptions
	twoContigs = vcf("mt 5 A G . 0 1 1", "mt 60 C T . 1 0 0", "y 7 T C . 0 0 1")
)

var goodVariants = []variantCase{
	{vcf("mt 1 a g,t PASS 0:9 1/1 |2|2:3", "mt 2 C T,* . . ./. 2", "mt 3 C . . 0 0/. 0", "mt 4 N A,<NON_REF> . 0 1 2"), whole,
		"[a b c] mt1=AGT mt2=NNN mt3=CNC mt4=NAN length 100 {0 0 0 0 0}"},
	{vcf("mt 1 A G low 0 0/1 1", "mt 2 AT A PASS 0 0/1 1", "mt 3 A G,<DEL> PASS 0 1 1", "mt 4 A G PASS 0 1 1", "mt 5 A G low 0 1 1"), whole,
		"[a b c] mt4=AGG length 100 {0 0 2 2 0} records skipped: 2 with an indel"},
	{vcf("mt 1 A G fa 0 1 1"), whole, "mt1=AGG length 100 {0 0 0 0 0} no record has the FILTER PASS"},
	{vcf("mt 1 A G low 0 1 1", "mt 9 A G PASS 0 1 1"), within("1-5"), "[a b c] length 5 {0 0 0 1 1}"},
	{vcf("mt 1 A G . 0 1 0", "mt 1 A T . 0 0 1", "mt 2 A G . . 1 1", "mt 2 A T . 0 . 1"), whole, "mt1=AGT mt2=NGN length 100 {0 0 0 0 0} records joined"},
	{vcf("mt 1 A G . 0 0/1 1"), only("c", "a"), "[c a] mt1=GA "},
	{vcf("z 1 A G . 0 1 1"), whole, "z1=AGG length 0"},
	{vcf(), within("y"), "[a b c] length 50"},
	{twoContigs, whole, `y7=TTC length 150 {0 0 0 0 0} the records come from 2 contigs ("mt", "y")`},
	{twoContigs, within("mt:60-500"), "[a b c] mt60=TCC length 41 {0 0 0 0 2}"},

	{ms, whole, "[1 2 3] 1=100 2=011 length 0"},
	{ms, only("3", "1"), "[3 1] 1=01 2=10 "},
	{ms + "\n//\nsegsites: 0\n", seq.VariantOptions{Replicate: 2}, "[1 2 3] length 0"},

	{">a\nACGTAN\n>b\nacuR-N\n", whole, "[a b] 3=GT 4=TN 5=AN 6=NN length 6 {2 0 0 0 0}"},
	{">a\nACGT\n>b\nTCGA\n", within("2-"), "[a b] 4=TA length 3 {2 0 0 0 1}"},
	{">a\nAC\n>b\nAT\n>c\nGT\n", only("a", "b"), "[a b] 2=CT length 0 {1 0 0 0 0} the alignment holds variable sites only"},
	{">a\n001\n>b\n01?\n", whole, "[a b] 2=01 3=1N length 0"},
	{stockholm + "a AcG\nb AtT\n//\n", whole, "[a b] 3=GT length 2 {1 1 0 0 0}"},
}

func TestGoodVariants(t *testing.T) {
	for _, c := range goodVariants {
		for _, text := range []string{c.text, "\ufeff" + strings.ReplaceAll(c.text, "\n", "\t\r\n\r\n")} {
			v, err := seq.ReadVariants(strings.NewReader(text), c.opt)
			if got := showVariants(v); !strings.Contains(got, c.want) || err != nil || v.Validate() != nil {
				t.Errorf("%q\n got %s, %v\nwant %s", text, got, err, c.want)
			}
			if v.Polarized != (v.Format == seq.MS) || v.Polarized && len(v.Sites) > 0 && v.Sites[1].Location != 0.5 {
				t.Errorf("%q gives %+v", text, v)
			}
		}
	}
}

var badVariants = []variantCase{
	{vcf("mt 7 A G . 0 0|1:5 1"), whole, `line 5: "b": the call "0|1" at position 7 of "mt" is heterozygous`},
	{vcf("mt 7 A G fa 0 0 1/0", "mt 8 A G fa 0/1 0 0"), whole, `line 5: "c": the call "1/0"`},
	{vcf("mt 7 A G . 2 0 1"), whole, `"a": the call "2" at position 7 of "mt" is not a genotype`},
	{vcf("mt 7 A G . 0 0/ 1"), whole, "is not a genotype"},
	{vcf("mt 7 A G . 0 1"), whole, "line 5: 11 tab-separated columns, but the #CHROM line has 12"},
	{vcf("mt x A G . 0 1 1"), whole, "POS must be"},
	{vcf("mt 700 A G . 0 1 1"), whole, "beyond the length"},
	{strings.Replace(twoContigs, "GT:DP", "DP", 1), whole, "FORMAT must start with GT"},
	{strings.ReplaceAll(twoContigs, "\t", " "), whole, "separated by tabs"},
	{strings.Replace(twoContigs, "\tc\n", "\ta\n", 1), whole, `duplicate name "a": samples 1 and 3`},
	{"#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n", whole, "no samples"},
	{"##fileformat=VCFv4.2\n", whole, "no #CHROM line"},
	{twoContigs, only("a", "d"), `not in the data: "d"`},
	{twoContigs, only("a", "a"), "duplicate name"},
	{twoContigs, within("chrM"), `"chrM" of the region is not in the file`},
	{twoContigs, within("1-9"), "must name one of the contigs"},
	{twoContigs, within("y:60-"), "beyond the length"},

	{ms + ms, whole, "more than one replicate"},
	{ms, seq.VariantOptions{Replicate: 2}, "no replicate 2: the file holds 1"},
	{ms, within("1-2"), "a region cannot be chosen"},
	{ms + "11\n", whole, `line 11: "replicate 1": more rows than the 3 samples`},
	{strings.TrimSuffix(ms, "01\n"), whole, "2 rows for 3 samples: unexpected EOF"},
	{strings.TrimSuffix(ms, "1\n"), whole, "want a row of 2 digits"},
	{strings.Replace(ms, "0.5 ", "", 1), whole, "1 positions for 2 sites"},
	{strings.Replace(ms, "0.5 ", "NaN ", 1), whole, "not a number"},
	{"ms 2 2 -T\n1\n//\n(1,2);\n//\n(1,2);\n", whole, "only with -t or -s"},
	{"ms 99999999999999 1 -t 1\n", whole, "too large"},

	{">a\nMKV\n>b\nMKL\n", whole, `sequence "b": column 3: 'L' is not a letter of the dna alphabet`},
	{">a\nAC\n>b\nA\n", whole, "not aligned"},
	{">a\nAC\n", within("3-4"), "give columns within 1-2"},
}

func TestBadVariants(t *testing.T) {
	for _, c := range badVariants {
		_, err := seq.ReadVariants(strings.NewReader(c.text), c.opt)
		if !errors.As(err, new(*seq.ParseError)) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q\n got %v\nwant %s", c.text, err, c.want)
		}
	}
	for _, text := range []string{twoContigs, ms} {
		_, err := seq.ReadAlignment(strings.NewReader(text), seq.ReadOptions{})
		wantError(t, err, "only variable sites")
	}
}

func TestVCFLimitCountsWhatIsKept(t *testing.T) {
	records := strings.TrimPrefix(twoContigs, vcf())
	opt := seq.VariantOptions{ReadOptions: seq.ReadOptions{MaxBytes: 4000}}
	if _, err := seq.ReadVariants(io.MultiReader(strings.NewReader(vcf()), &repeating{text: records}), opt); !errors.Is(err, seq.ErrTooLarge) {
		t.Errorf("endless records give %v", err)
	}
	opt.Region = seq.Region{Contig: "mt", Start: 90}
	if v, err := seq.ReadVariants(strings.NewReader(vcf()+strings.Repeat(records, 500)), opt); err != nil || v.Skipped.OutOfRegion != 1500 {
		t.Errorf("records outside the region give %+v, %v", v.Skipped, err)
	}
}

func TestVCFAndAlignmentGiveTheSameSites(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		column := rapid.StringOfN(rapid.RuneFrom([]rune("AACGTN")), 3, 3, -1)
		rows := []seq.Sequence{{Name: "a"}, {Name: "b"}, {Name: "c"}}
		var records []string
		for j, calls := range rapid.SliceOfN(column, 1, 12).Draw(t, "columns") {
			record := fmt.Sprint("mt ", j+1, " A C,G,T .")
			for i, call := range calls {
				rows[i].Letters += string(call)
				allele := string("0123."[strings.IndexRune("ACGTN", call)])
				record += " " + strings.ReplaceAll(rapid.SampledFrom([]string{"x", "x:7", "x/x", "x|x:1,2"}).Draw(t, "form"), "x", allele)
			}
			if strings.Count(calls, calls[:1]) < 3 || calls == "NNN" {
				records = append(records, record)
			}
		}
		chosen := rapid.Permutation([]string{"a", "b", "c"}).Draw(t, "order")[:rapid.IntRange(1, 3).Draw(t, "count")]
		want := must(must(seq.Alignment{Rows: rows}.Variants()).Select(chosen))
		got := must(seq.ReadVariants(strings.NewReader(vcf(records...)), only(chosen...)))
		for i := range got.Sites {
			got.Sites[i].Contig = ""
		}
		if diff := cmp.Diff(want.Sites, got.Sites); diff != "" || !slices.Equal(got.Samples, want.Samples) {
			t.Fatal(got.Samples, diff)
		}
	})
}

func TestValidateVariants(t *testing.T) {
	for calls, want := range map[string]string{"A": "1 calls for 2 samples", "Aa": `sample "b" has the call 'a'`} {
		_, err := seq.Variants{Samples: []string{"a", "b"}, Sites: []seq.Site{{Calls: []byte(calls)}}}.Select([]string{"a"})
		wantError(t, err, want)
	}
	_, err := seq.Variants{Samples: []string{"a"}}.Select(nil)
	wantError(t, err, "no samples were chosen")
}

func TestParseRegion(t *testing.T) {
	for text, want := range map[string]seq.Region{
		"": {}, "1": {Contig: "1"}, "scaffold-2": {Contig: "scaffold-2"}, "5-9": {Start: 5, End: 9},
		"MT: 576 - 16,024": {Contig: "MT", Start: 576, End: 16024}, "a:b:7-": {Contig: "a:b", Start: 7},
	} {
		if got, err := seq.ParseRegion(text); got != want || err != nil || must(seq.ParseRegion(got.String())) != want {
			t.Errorf("%q gives %+v, %v", text, got, err)
		}
	}
	for _, text := range []string{"MT:5", "MT:0-9", "9-5", "MT:a-b", "1-99999999999999999999"} {
		_, err := seq.ParseRegion(text)
		wantError(t, err, "region")
	}
}

func TestReadNames(t *testing.T) {
	if got := must(seq.ReadNames(strings.NewReader("\ufeff01 \r\n\r\nred ash"), "")); !slices.Equal(got, []string{"01", "red ash"}) {
		t.Errorf("got %q", got)
	}
	for text, want := range map[string]string{"\n": "list.txt: the list of names is empty", "a\nb\na\n": `list.txt: line 3: duplicate name "a"`} {
		_, err := seq.ReadNames(strings.NewReader(text), "list.txt")
		wantError(t, err, want)
	}
}

// FuzzScanVariants checks that any input gives a ParseError or valid sites.
func FuzzScanVariants(f *testing.F) {
	for _, c := range slices.Concat(goodVariants, badVariants) {
		f.Add(c.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for v, err := range seq.ScanVariants(strings.NewReader(text), seq.VariantOptions{ReadOptions: seq.ReadOptions{MaxBytes: 1 << 20}}) {
			if err == nil {
				err = v.Validate()
			}
			if err != nil && !errors.As(err, new(*seq.ParseError)) {
				t.Fatalf("%T: %v", err, err)
			}
		}
	})
}
