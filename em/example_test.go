package em_test

import (
	"context"
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"strings"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/em"
	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/tkf"
)

// Learn indel rates from a file of families. Real estimates need hundreds of
// pairs.
func Example() {
	file := strings.NewReader(`
>hemoglobin_alpha
VLSPADKTNVKAAWGKVGAHAGEYGAEALERMFLSFPTTKTYFPHFDLSHGSAQVKGHGKKVADALTNAV
>hemoglobin_beta
VHLTPEEKSAVTALWGKVNVDEVGGEALGRLLVVYPWTQRFFESFGDLSTPDAVMGNPKVKAHGKKVLGAFSDGL
`)
	ctx := context.Background()
	picked, err := em.PickPairs(ctx, seq.ScanFamilies(file, seq.ReadOptions{}), em.PickOptions{})
	if err != nil {
		log.Fatal(err)
	}
	fit, err := em.BaumWelch(ctx, ctmc.LG(), picked.Pairs, em.BaumWelchOptions{})
	if err != nil {
		log.Fatal(err)
	}
	rates := fit.Model.Rates()
	fmt.Printf("%s: mu %.2f, r %.1f, time %.1f\n", fit.Model.Name(), rates.Mu, rates.R, picked.Pairs[0].Time)
	// Output: TKF92: mu 0.08, r 0.5, time 0.9
}

// Recover the rates that pairs were simulated with.
func ExampleBaumWelch() {
	truth, err := tkf.New(ctmc.LG(), tkf.RatesForLength(0.1, 0.5, 50))
	if err != nil {
		log.Fatal(err)
	}
	rng := rand.New(rand.NewPCG(1, 1))
	pairs := make([]tkf.Pair, 300)
	for i := range pairs {
		if pairs[i], _, err = truth.SimulatePair(rng, 0.5); err != nil {
			log.Fatal(err)
		}
	}
	fit, err := em.BaumWelch(context.Background(), ctmc.LG(), pairs, em.BaumWelchOptions{FixTimes: true})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("mu %.2f, r %.1f\n", fit.Model.Rates().Mu, fit.Model.Rates().R)
	// Output: mu 0.10, r 0.5
}

// zeroTruncated is a model of one's own: Poisson counts, of which the zeros
// were never recorded.
type zeroTruncated struct{}

type totals struct{ events, sites float64 }

func (zeroTruncated) Expect(_ context.Context, rate float64, counts []float64) (totals, float64, error) {
	var s totals
	logLikelihood, seen := 0.0, -math.Expm1(-rate)
	for _, n := range counts {
		s.events += n
		s.sites += 1 / seen // each recorded site stands for some unseen ones
		logLikelihood += n*math.Log(rate) - rate - math.Log(seen)
	}
	return s, logLikelihood, nil
}

func (zeroTruncated) Maximize(_ context.Context, _ float64, s totals) (float64, error) {
	return s.events / s.sites, nil
}

func ExampleFit() {
	mutationsPerSite := []float64{1, 1, 1, 2, 1, 3, 1, 2}
	fit, err := em.Fit(context.Background(), zeroTruncated{}, 1.0, mutationsPerSite, em.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("rate %.2f, converged %v\n", fit.Model, fit.Converged)
	// Output: rate 0.87, converged true
}
