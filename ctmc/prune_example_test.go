package ctmc_test

import (
	"context"
	"fmt"
	"log"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/tree"
)

func ExamplePruner() {
	data, err := ctmc.NewPatterns(seq.Alignment{Rows: []seq.Sequence{
		{Name: "oak", Letters: "MKV"},
		{Name: "elm", Letters: "MRV"},
		{Name: "ash", Letters: "MR-"},
	}}, seq.Protein)
	if err != nil {
		log.Fatal(err)
	}
	t, err := tree.Parse("(oak:0.1,elm:0.2,ash:0.3);")
	if err != nil {
		log.Fatal(err)
	}
	p, err := ctmc.NewPruner(data, t, 0)
	if err != nil {
		log.Fatal(err)
	}
	ctx, model := context.Background(), ctmc.LG().Mixture()
	logLikelihood, err := p.LogLikelihood(ctx, model, nil)
	if err != nil {
		log.Fatal(err)
	}
	ancestors, err := p.Marginals(ctx, model, nil)
	if err != nil {
		log.Fatal(err)
	}
	const arginine = 1
	fmt.Printf("log-likelihood %.3f\n", logLikelihood)
	fmt.Printf("P(R at the root's second site) = %.2f\n", ancestors.At(t.Root, 1)[arginine])
	// Output:
	// log-likelihood -14.142
	// P(R at the root's second site) = 0.83
}

func ExampleGammaRates() {
	rates, err := ctmc.GammaRates(0.5, 4)
	if err != nil {
		log.Fatal(err)
	}
	m, err := ctmc.LG().Mixture().WithRates(rates, nil)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.3f, mean %.3f\n", rates, m.MeanRate())
	// Output: [0.033 0.252 0.820 2.894], mean 1.000
}
