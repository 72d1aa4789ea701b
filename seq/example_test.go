package seq_test

import (
	"errors"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/ramus-phylo/ramus/seq"
)

func ExampleScan() {
	r := strings.NewReader(">oak Quercus robur\nACGT\nACGA\n>elm\nACG\n")
	for s, err := range seq.Scan(r, seq.ReadOptions{}) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s %q %s\n", s.Name, s.Description, s.Letters)
	}
	// Output:
	// oak "Quercus robur" ACGTACGA
	// elm "" ACG
}

func ExampleScanFamilies() {
	r := strings.NewReader(`# STOCKHOLM 1.0
#=GF ID kinase
p  MKV..LA
q  MRVgsL-
//
# STOCKHOLM 1.0
#=GF ID globin
r  VLSPADK
`)
	for family, err := range seq.ScanFamilies(r, seq.ReadOptions{Name: "seed.sto"}) {
		if err != nil {
			fmt.Println(err)
			break
		}
		fmt.Println(family.Name, family.Rows[1].Ungapped().Letters, family.Insert)
	}
	// Output:
	// kinase MRVgsL [false false false true true false false]
	// seq: seed.sto: line 8: "globin": the alignment from line 6 has no closing //: unexpected EOF
}

func ExampleScanFiles() {
	files, skipped, err := seq.ListFiles("families", "extra.sto.gz")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("not sequence files:", skipped)
	for family, err := range seq.ScanFiles(files, seq.ReadOptions{}) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(family.Name, len(family.Rows))
	}
}

func ExampleReadAlignment() {
	r := strings.NewReader("2 5\noak  ACGTR\nelm  ..A-.\n") // PHYLIP, with PAML's dots
	a, err := seq.ReadAlignment(r, seq.ReadOptions{})
	if err != nil {
		log.Fatal(err)
	}
	alphabet := seq.GuessAlphabet(seq.Family(a))
	rows, err := a.Encode(alphabet)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(alphabet, a.Names(), rows[1][:3], rows[1][3] == seq.Gap)
	// Output: dna [oak elm] [0 1 0] true
}

func ExampleAlphabet_States() {
	symbols, err := seq.DNA.Encode("CRN-")
	if err != nil {
		log.Fatal(err)
	}
	for _, s := range symbols {
		fmt.Printf("%s %04b\n", seq.DNA.Decode([]seq.Symbol{s}), seq.DNA.States(s)) // bits TGCA
	}
	// Output:
	// C 0010
	// R 0101
	// N 1111
	// - 1111
}

func ExampleCodons() {
	mitochondrial, err := seq.Codons(2)
	if err != nil {
		log.Fatal(err)
	}
	codons, err := mitochondrial.Encode("ATATGAAAR")
	if err != nil {
		log.Fatal(err)
	}
	var protein []seq.Symbol
	for _, codon := range codons {
		protein = append(protein, mitochondrial.Translate(codon))
	}
	fmt.Println(mitochondrial.Size(), seq.Protein.Decode(protein))

	_, err = mitochondrial.Encode("ATAAGA")
	fmt.Println(errors.Is(err, seq.ErrStopCodon))
	// Output:
	// 60 MWK
	// true
}

func ExampleNewAlphabet() {
	structure, err := seq.NewAlphabet("HEC") // helix, strand, coil
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(structure.Residues("HH--ec"))
	// Output: [0 0 1 2] <nil>
}

func ExampleWrite() {
	a := seq.Alignment{Rows: []seq.Sequence{{Name: "oak", Letters: "ACGT"}, {Name: "red ash", Letters: "AC-T"}}}
	if err := seq.Write(os.Stdout, a, seq.NEXUS); err != nil {
		log.Fatal(err)
	}
	// Output:
	// #NEXUS
	// begin data;
	// dimensions ntax=2 nchar=4;
	// format datatype=dna gap=- missing=?;
	// matrix
	// oak        ACGT
	// 'red ash'  AC-T
	// ;
	// end;
}

func ExampleMatchNames() {
	rows := []seq.Sequence{{Name: "oak"}, {Name: "red_ash"}}
	fmt.Println(seq.MatchNames([]string{"red ash", "oak"}, rows))
	fmt.Println(seq.MatchNames([]string{"elm", "oak"}, rows))
	// Output:
	// [1 0] <nil>
	// [] seq: the names do not match; tips with no sequence: "elm"; sequences with no tip: "red_ash"
}

func ExampleReadVariants() {
	vcf := strings.NewReader(`##fileformat=VCFv4.2
##contig=<ID=MT,length=16569>
#CHROM	POS	ID	REF	ALT	QUAL	FILTER	INFO	FORMAT	ann	bo	cy
MT	73	.	A	G	.	PASS	.	GT	0	1	1
MT	750	.	A	G	.	PASS	.	GT	1	0	.
MT	960	.	C	CC	.	PASS	.	GT	0	1	0
MT	1438	.	A	G,T	.	PASS	.	GT	0	1	2
`)
	v, err := seq.ReadVariants(vcf, seq.VariantOptions{Region: seq.Region{Start: 576, End: 16024}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(v.Samples, v.Length)
	for _, site := range v.Sites {
		fmt.Printf("%d %s alleles %s missing %d\n", site.Position, site.Calls, site.Alleles(), site.Missing())
	}
	fmt.Println(v.Notes[0])
	// Output:
	// [ann bo cy] 15449
	// 750 GAN alleles AG missing 1
	// 1438 AGT alleles AGT missing 0
	// records skipped: 1 outside the region; 1 with an indel or another allele that is not a single base
}

func ExampleScanVariants() {
	ms := strings.NewReader("ms 3 2 -t 1\n1 2 3\n\n//\nsegsites: 2\npositions: 0.25 0.5\n10\n11\n00\n\n//\nsegsites: 0\n")
	for v, err := range seq.ScanVariants(ms, seq.VariantOptions{}) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(len(v.Samples), "samples,", len(v.Sites), "sites")
	}
	// Output:
	// 3 samples, 2 sites
	// 3 samples, 0 sites
}

func ExampleAlignment_Variants() {
	a := seq.Alignment{Rows: []seq.Sequence{{Name: "ann", Letters: "ACGTA"}, {Name: "bo", Letters: "ATG-A"}}}
	v, err := a.Variants()
	if err != nil {
		log.Fatal(err)
	}
	for _, site := range v.Sites {
		fmt.Printf("%d %s\n", site.Position, site.Calls)
	}
	// Output:
	// 2 CT
	// 4 TN
}
