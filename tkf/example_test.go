package tkf_test

import (
	"fmt"
	"log"
	"math/rand/v2"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/tkf"
	"github.com/ramus-phylo/ramus/tree"
)

// Estimate the distance between two proteins without trusting any one
// alignment, then show the best alignment at that distance.
func Example() {
	model, err := tkf.New(ctmc.LG(), tkf.Rates{Lambda: 0.0297, Mu: 0.0303, R: 0.65})
	if err != nil {
		log.Fatal(err)
	}
	x, _ := seq.Protein.Residues("VLSPADKTNVKAAWGKVGAHAGEYGAEALERMFLSFPTTKTYFPHF")
	y, _ := seq.Protein.Residues("VHLTPEEKSAVTALWGKVNVDEVGGEALGRLLVVYPWTQRFFESF")
	pair := tkf.Pair{X: x, Y: y}

	aligner := tkf.NewAligner(model)
	if pair.Time, _, err = aligner.FitTime(pair); err != nil {
		log.Fatal(err)
	}
	path, _, err := aligner.Viterbi(pair)
	if err != nil {
		log.Fatal(err)
	}
	rowX, rowY, _ := path.Rows(x, y)
	fmt.Printf("%.2f substitutions per site\n", pair.Time)
	fmt.Println(seq.Protein.Decode(rowX))
	fmt.Println(seq.Protein.Decode(rowY))
	// Output:
	// 1.09 substitutions per site
	// V-LSPADKTNVKAAWGKVGAHAGEYGAEALERMFLSFPTTKTYFPHF
	// VHLTPEEKSAVTALWGKV--NVDEVGGEALGRLLVVYPWTQRFFESF
}

func ExampleAligner_Posteriors() {
	model, err := tkf.New(ctmc.JC69(seq.DNA), tkf.RatesForLength(0.05, 0.3, 10))
	if err != nil {
		log.Fatal(err)
	}
	x, _ := seq.DNA.Residues("GATTC")
	y, _ := seq.DNA.Residues("GATC")
	matches, err := tkf.NewAligner(model).Posteriors(tkf.Pair{X: x, Y: y, Time: 0.1}, 0.1)
	if err != nil {
		log.Fatal(err)
	}
	for _, m := range matches {
		fmt.Printf("x[%d] ~ y[%d]: %.2f\n", m.I, m.J, m.Prob)
	}
	// Output:
	// x[0] ~ y[0]: 1.00
	// x[1] ~ y[1]: 0.98
	// x[2] ~ y[2]: 0.50
	// x[3] ~ y[2]: 0.50
	// x[4] ~ y[3]: 0.98
}

// A visible deletion and insertion imply a few more events that left no trace.
func ExampleBranch_Stats() {
	branch, err := tkf.Rates{Lambda: 0.6, Mu: 0.9}.At(1)
	if err != nil {
		log.Fatal(err)
	}
	counts := tkf.Path{tkf.Match, tkf.Delete, tkf.Insert, tkf.Match}.Transitions()
	stats := branch.Stats(&counts)
	fmt.Printf("%.3f births, %.3f deaths\n", stats.Births, stats.Deaths)
	// Output: 1.920 births, 1.920 deaths
}

func ExampleModel_SimulateTree() {
	model, err := tkf.New(ctmc.JC69(seq.DNA), tkf.RatesForLength(0.2, 0.5, 10))
	if err != nil {
		log.Fatal(err)
	}
	t, err := tree.Parse("((oak:0.1,elm:0.1):0.2,ash:0.3);")
	if err != nil {
		log.Fatal(err)
	}
	history, err := model.SimulateTree(rand.New(rand.NewPCG(1, 1)), t)
	if err != nil {
		log.Fatal(err)
	}
	for _, row := range history.Alignment.Rows {
		fmt.Printf("%-4s%s\n", row.Name, row.Letters)
	}
	// Output:
	// N1  TCTAAG-GGCTGC-A-CAGCTGTAGTATGAAGAACCTCA-------TCT-GACAGCT
	// N2  TCTAAGAGGTTGC-GCCACCAGTAGTATGAATACCCTCA-------GCT-GTAAGCG
	// oak TCTAAGAGTTTGG-GCTTCCAGTAGTATGAATACCCTAA-------GCT-GTTAGCG
	// elm TCTAAGA----GCGGCCACCAGTAGTATGAATACCCTCA-------GCT-GTAAGCG
	// ash TCTATG-TGCAAC-A-GAGCTGTAGTAAGAAGAACTTCAAGCCAGG-CTGGA--GAT
}
