package em_test

import (
	"context"
	"fmt"
	"log"
	"math/rand/v2"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/em"
	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/tkf"
	"github.com/ramus-phylo/ramus/tree"
)

// simulatedDatabase stands in for the Families of an [em.FamilyFiles]. It yields
// some of a numbered series of DNA families, with κ = 4, μ = 0.1 and r = 0.6.
func simulatedDatabase(from, to uint64) func(yield func(em.CherryFamily, error) bool) {
	matrix, err := ctmc.K80(4)
	if err != nil {
		log.Fatal(err)
	}
	truth, err := tkf.New(matrix, tkf.RatesForLength(0.1, 0.6, 500))
	if err != nil {
		log.Fatal(err)
	}
	t, err := tree.Parse("((a:0.1,b:0.1):0.2,(c:0.1,d:0.2):0.2);")
	if err != nil {
		log.Fatal(err)
	}
	return func(yield func(em.CherryFamily, error) bool) {
		for i := from; i < to; i++ {
			history, err := truth.SimulateTree(rand.New(rand.NewPCG(1, i)), t)
			if err != nil {
				log.Fatal(err)
			}
			if !yield(em.CherryFamily{Family: seq.Family{Name: fmt.Sprint("gene", i), Rows: history.Tips().Rows}}, nil) {
				return
			}
		}
	}
}

func ExampleFitCherries() {
	fit, err := em.FitCherries(context.Background(), simulatedDatabase(0, 50), em.CherryOptions{
		Fit: em.MaraschinoOptions{Constraint: em.Constraint{Exchange: em.KappaExchange}},
	})
	if err != nil {
		log.Fatal(err)
	}
	kappa, _ := fit.Single.Subst().Kappa()
	rates := fit.Single.Rates()
	fmt.Printf("%d families: kappa %.0f, mu %.1f, r %.1f\n", len(fit.Counts.Families), kappa, rates.Mu, rates.R)
	// Output: 50 families: kappa 4, mu 0.1, r 0.6
}

// Shards may be counted on different machines, and travel as the files of
// [em.WriteCherryCounts].
func ExampleMergeCherryCounts() {
	ranges := map[string][2]uint64{"first": {0, 10}, "second": {10, 20}, "overlap": {19, 30}}
	count := func(name string) (*em.CherryCounts, error) {
		return em.CountCherries(context.Background(), simulatedDatabase(ranges[name][0], ranges[name][1]), em.CountOptions{})
	}
	sum, err := em.MergeCherryCounts([]string{"second", "first"}, count)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(len(sum.Families), "families")

	_, err = em.MergeCherryCounts([]string{"second", "overlap"}, count)
	fmt.Println(err)
	// Output:
	// 20 families
	// em: overlap repeats family "gene19", which second has already counted
}
