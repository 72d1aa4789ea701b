package indel_test

import (
	"context"
	"fmt"
	"log"
	"math/rand/v2"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/em"
	"github.com/ramus-phylo/ramus/indel"
	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/svi"
	"github.com/ramus-phylo/ramus/tkf"
	"github.com/ramus-phylo/ramus/tree"
)

var proteins = []seq.Sequence{
	{Name: "oak", Letters: "MKWCHDEYGSNGFPRTWINAQ"},
	{Name: "elm", Letters: "MKWCHEEYGSDGFPRTWVNAQ"},
	{Name: "fir", Letters: "MRWCHDEYFPRSWINAQ"},
	{Name: "yew", Letters: "MRWCHDEYFPKSWINAQ"},
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func ExampleAlign() {
	aligned, err := indel.Align(context.Background(), proteins, indel.AlignOptions{})
	check(err)
	for _, row := range aligned.Alignment.Rows {
		fmt.Println(row.Name, row.Letters)
	}
	fmt.Printf("confidence of column 3: %.2f\n", aligned.Confidence[2])
	// Output:
	// oak MKWCHDEYGSNGFPRTWINAQ
	// elm MKWCHEEYGSDGFPRTWVNAQ
	// fir MRWCHDEY----FPRSWINAQ
	// yew MRWCHDEY----FPKSWINAQ
	// confidence of column 3: 1.00
}

func ExampleReconstruct() {
	t, err := tree.Parse("(((oak:0.1,elm:0.1)broadleaves:0.2,fir:0.1)inner:0.1,yew:0.1)root;")
	check(err)
	r, err := indel.Reconstruct(context.Background(), seq.Family{Rows: proteins}, indel.ReconstructOptions{Tree: t})
	check(err)
	fmt.Println(r.Notes[0])
	for _, row := range r.Ancestors() {
		fmt.Println(row.Letters, row.Name)
	}
	// Output:
	// The sequences differ in length, so they were aligned first.
	// MRWCHDEY----FPKSWINAQ root
	// MRWCHDEY----FPRSWINAQ inner
	// MKWCHDEYGSDGFPRTWINAQ broadleaves
}

// A model is trained on many unaligned families, and then applied to a small one
// that could not have fixed its rates.
func ExampleReconstruct_trained() {
	ctx := context.Background()
	t, err := tree.Parse("(((oak:0.1,elm:0.1)broadleaves:0.2,fir:0.1)inner:0.1,yew:0.1)root;")
	check(err)
	truth, err := tkf.New(ctmc.LG(), tkf.RatesForLength(0.1, 0.6, 60))
	check(err)
	rng := rand.New(rand.NewPCG(1, 1))
	families := make([]seq.Family, 60)
	for i := range families {
		history, err := truth.SimulateTree(rng, t)
		check(err)
		for _, row := range history.Tips().Rows {
			families[i].Rows = append(families[i].Rows, row.Ungapped())
		}
	}

	pairs, err := em.PickPairs(ctx, seq.Stream(families), em.PickOptions{})
	check(err)
	fit, err := svi.Train(ctx, pairs, svi.TrainOptions{})
	check(err)
	r, err := indel.Reconstruct(ctx, seq.Family{Rows: proteins}, indel.ReconstructOptions{Tree: t, Trained: fit.Model})
	check(err)

	fmt.Printf("mu %.1f, r %.1f\n", r.Rates.Mu, r.Rates.R)
	for _, row := range r.Ancestors() {
		fmt.Println(row.Letters, row.Name)
	}
	// Output:
	// mu 0.1, r 0.6
	// MRWCHDEY----FPKSWINAQ root
	// MRWCHDEY----FPRSWINAQ inner
	// MKWCHDEYGSDGFPRTWINAQ broadleaves
}

func ExampleInferPresence() {
	t, err := tree.Parse("((a:0.1,b:0.1)ab:0.1,c:0.3)root;")
	check(err)
	gaps, err := indel.NewGaps(seq.Alignment{Rows: []seq.Sequence{
		{Name: "a", Letters: "ACGGT"}, {Name: "b", Letters: "ACGGT"}, {Name: "c", Letters: "AC--T"},
	}}, seq.DNA, t)
	check(err)
	p, err := indel.InferPresence(context.Background(), gaps, tkf.RatesForLength(0.05, 0.6, 100), indel.PresenceOptions{MaxIter: 10000})
	check(err)
	// The branch to c is the longer one, so a deletion there is the likelier cause.
	fmt.Printf("%.1f\n", p.Prob[t.Root])
	// Output: [1.0 1.0 0.7 0.7 1.0]
}

func ExampleBeamAncestors() {
	m, err := tkf.New(ctmc.LG(), tkf.RatesForLength(0.03, 0.65, 100))
	check(err)
	residues, err := seq.Family{Rows: proteins}.Residues(seq.Protein)
	check(err)
	best, err := indel.BeamAncestors(context.Background(), m, []indel.Descendant{
		{Residues: residues[0], Time: 0.4}, {Residues: residues[2], Time: 0.1}, {Residues: residues[3], Time: 0.2},
	}, indel.BeamOptions{})
	check(err)
	fmt.Println(seq.Protein.Decode(best[0].Residues))
	// Output: MRWCHDEYFPRSWINAQ
}

func ExampleFitRates() {
	t, err := tree.Parse("((a:0.3,b:0.3):0.2,(c:0.3,d:0.3):0.2);")
	check(err)
	truth, err := tkf.New(ctmc.LG(), tkf.RatesForLength(0.1, 0.6, 200))
	check(err)
	rng := rand.New(rand.NewPCG(1, 1))
	var families []em.TreeData
	for range 30 {
		history, err := truth.SimulateTree(rng, t)
		check(err)
		families = append(families, em.TreeData{Alignment: history.Tips(), Tree: t})
	}
	fit, err := indel.FitRates(context.Background(), families, indel.RateOptions{})
	check(err)
	rates := fit.Model.(*tkf.Model).Rates()
	fmt.Printf("mu %.1f, r %.1f\n", rates.Mu, rates.R)
	// Output: mu 0.1, r 0.6
}
