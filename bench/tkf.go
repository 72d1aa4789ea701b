package main

import (
	"fmt"
	"math/rand/v2"
)

// benchTKF trains TKF92 on Pfam with each kernel and with two threads, and
// takes the peak memory of one long pair.
func benchTKF(b *bench) error {
	train, err := b.data("pfam/train.sto.gz")
	if err != nil {
		return err
	}
	vector, err := b.build("tkftrain")
	if err != nil {
		return err
	}
	portable, err := b.build("tkftrain", "purego")
	if err != nil {
		return err
	}
	results, err := b.race(3,
		command{label: "two threads", args: []string{vector, "--threads", "2", train}},
		command{label: "one thread", args: []string{vector, "--threads", "1", train}},
		command{label: "two threads, purego", args: []string{portable, "--threads", "2", train}},
	)
	if err != nil {
		return err
	}
	for i, r := range results {
		s, err := readJSON[struct {
			Pairs, Iterations int
			LogLikelihood     float64 `json:"log_likelihood"`
		}](r, "tkftrain-out/summary.json")
		if err != nil {
			return err
		}
		results[i].note = fmt.Sprintf("%d pairs, %d passes, log-likelihood %.3f", s.Pairs, s.Iterations, s.LogLikelihood)
	}
	b.compare("Pfam", results...)

	rng, letters := rand.New(rand.NewPCG(1, 1)), make([]byte, 20_000)
	for i := range letters {
		letters[i] = "ARNDCQEGHILKMFPSTWYV"[rng.IntN(20)]
	}
	long, err := b.run(command{
		label: "one pass", args: []string{vector, "--max-iter", "1", "long.fa"},
		files: map[string]string{"long.fa": fmt.Sprintf(">x\n%s\n>y\n%s\n", letters[:10_000], letters[10_000:])},
	})
	if err != nil {
		return err
	}
	b.compare("10,000 x 10,000", long)
	return nil
}
