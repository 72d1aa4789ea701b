package mcmc_test

import (
	"context"
	"fmt"
	"log"
	"math"

	"github.com/ramus-phylo/ramus/coalescent"
	"github.com/ramus-phylo/ramus/mcmc"
	"github.com/ramus-phylo/ramus/seq"
)

// A Skyline run on sequences that are already in memory. Without the rate and the
// generation time, results would be in units of mutations.
func Example() {
	alignment := seq.Alignment{Rows: []seq.Sequence{
		{Name: "oak", Letters: "ACGTTGCAAGCTTAGCATGA"},
		{Name: "elm", Letters: "ACGTTGCAAGCTTAGCATGC"},
		{Name: "ash", Letters: "ACATTGTAAGCTCAGCATGA"},
		{Name: "yew", Letters: "ACATTGTAAGCTCAGTATGA"},
	}}
	res, err := mcmc.Fit(context.Background(), alignment, mcmc.FitOptions{Rate: 1e-5, Generation: 25})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(res.Sites)
	fmt.Println("converged:", res.Converged)
	fmt.Println("the TMRCA is over 1,000", res.TimeUnit+":", res.TMRCA.Lower > 1000)
	fmt.Println(len(res.Curve), "sizes in", res.SizeUnit, "and a tree of", res.Tree.NumTips(), "tips")
	// Output:
	// 4 sequences, unrooted; of 20 sites, 5 kept, 15 constant
	// converged: true
	// the TMRCA is over 1,000 years: true
	// 201 sizes in individuals and a tree of 4 tips
}

// sixTips lists, for each site, the tips that carry one of its alleles.
func sixTips() *coalescent.Phylogeny {
	data, err := coalescent.NewPhylogeny(6, [][]int{{0, 1, 2}, {0, 1, 2}, {0, 1}, {3}, {4, 5}, {5}}, false)
	if err != nil {
		log.Fatal(err)
	}
	return data
}

func ExampleRun() {
	res, err := mcmc.Run(context.Background(), sixTips(), mcmc.Options{Seed: 1})
	if err != nil {
		log.Fatal(err)
	}
	height := res.Height(coalescent.Scale{Years: 1000, Individuals: 40})
	fmt.Println("converged:", res.Converged)
	fmt.Println("older than 200 years:", height.Lower > 200)
	// Output:
	// converged: true
	// older than 200 years: true
}

// The chance that tips 0 and 1 are the first to coalesce.
func ExampleChain() {
	chain, err := mcmc.NewChain(sixTips(), mcmc.Options{FixedSizes: []float64{1}}, 0)
	if err != nil {
		log.Fatal(err)
	}
	chain.Advance(100)
	hits := 0
	for range 10_000 {
		chain.Advance(2)
		if pair := chain.Draw().Genealogy.Children[0]; max(pair[0], pair[1]) == 1 {
			hits++
		}
	}
	fmt.Println("more likely than not:", hits > 5000)
	// Output: more likely than not: true
}

func ExampleParticleFilter() {
	data, size := sixTips(), []float64{1}
	estimate, err := mcmc.ParticleFilter(context.Background(), data, size, mcmc.ParticleFilterOptions{Particles: 10_000})
	if err != nil {
		log.Fatal(err)
	}
	exact, err := data.LogLikelihood(size)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("within 5%:", math.Abs(estimate.LogLikelihood-exact) < 0.05)
	// Output: within 5%: true
}

// Sequences of 1,000 sites, sampled over three years, with one date known only to
// the year.
func ExampleClock() {
	dates, err := seq.DatesFromNames([]string{"a|2020-03-01", "b|2019-08-15", "c|2019", "d|2018-02-01", "e|2017-05-20", "f|2018.5"})
	if err != nil {
		log.Fatal(err)
	}
	grid, err := coalescent.NewSkygrid(5, 4)
	if err != nil {
		log.Fatal(err)
	}
	clock := &mcmc.Clock{Dates: dates, Sites: 1000, Rate: 1e-3}
	res, err := mcmc.Run(context.Background(), sixTips(), mcmc.Options{Clock: clock, Prior: grid})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("converged:", res.Converged)
	fmt.Println("the root is from the 2010s:", res.RootDate().Median > 2010)
	// Output:
	// converged: true
	// the root is from the 2010s: true
}

// A stepChange is a size that changed once. Its parameters are the log sizes after
// and before, and the log of the time.
type stepChange struct{}

func (stepChange) Parameters() (sizes int, others []string) { return 2, []string{"logTime"} }

func (stepChange) LogPrior(x []float64) float64 {
	step := x[1] - x[0]
	return -(step*step + x[2]*x[2]) / 2
}

func (stepChange) Fill(h *coalescent.History, x []float64) {
	h.Epochs = append(h.Epochs, coalescent.Epoch{Size: math.Exp(x[0])}, coalescent.Epoch{Start: math.Exp(x[2]), Size: math.Exp(x[1])})
}

func ExampleRun_ownPrior() {
	res, err := mcmc.Run(context.Background(), sixTips(), mcmc.Options{Prior: stepChange{}})
	if err != nil {
		log.Fatal(err)
	}
	draw := res.Draws[0]
	fmt.Println("converged:", res.Converged)
	fmt.Println("epochs:", len(draw.History(res.Prior).Epochs))
	// Output:
	// converged: true
	// epochs: 2
}
