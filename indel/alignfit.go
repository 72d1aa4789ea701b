package indel

import (
	"context"
	"slices"

	"github.com/ramus-phylo/ramus/em"
	"github.com/ramus-phylo/ramus/internal/msa"
	"github.com/ramus-phylo/ramus/internal/parallel"
	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/tkf"
)

// fitAlignModel fits TKF92, with HKY85 for DNA and otherwise F81. It learns from
// short pieces that begin and end at sure matches, so that the cost is bounded
// and overhangs are not taken for indels.
func fitAlignModel(ctx context.Context, alphabet *seq.Alphabet, sequences [][]seq.Symbol, threads int) (*tkf.Model, error) {
	counts, residues := slices.Repeat([]float64{1}, alphabet.Size()), 0
	for _, symbols := range sequences {
		residues += len(symbols)
		for _, s := range symbols {
			if int(s) < len(counts) {
				counts[s]++
			}
		}
	}
	name := "F81+F"
	if alphabet.Equal(seq.DNA) {
		name = "HKY85+F"
	}
	subst, constraint, err := em.StartSubst(name, alphabet, counts)
	if err != nil {
		return nil, err
	}
	length := max(100, float64(residues)/float64(len(sequences)))
	start, err := tkf.New(subst, tkf.RatesForLength(0.05, 0.6, length))
	if err != nil {
		return nil, err
	}
	pieces, err := homologousPieces(ctx, start, sequences, threads)
	if err != nil || len(pieces) == 0 {
		return start, err
	}
	// The priors keep the start's values where the pieces say little.
	substPrior := em.PriorAround(subst, 0, 10)
	fit, err := em.BaumWelch(ctx, subst, pieces, em.BaumWelchOptions{
		Options:    em.Options{MaxIter: 12, Tol: 0.01},
		IndelPrior: &em.IndelPrior{Births: 1, Deaths: 1, Exposure: 20, Extensions: 6, Fragments: 4},
		FitSubst:   &constraint, SubstPrior: &substPrior, Threads: threads,
	})
	if err != nil {
		return nil, err
	}
	rates := fit.Model.Rates()
	return tkf.New(fit.Model.Subst(), tkf.RatesForLength((rates.Lambda+rates.Mu)/2, rates.R, length))
}

// homologousPieces cuts some 8,000 residues of alignment, from up to eight
// pairs, into pieces of about 250.
func homologousPieces(ctx context.Context, model *tkf.Model, sequences [][]seq.Symbol, threads int) ([]tkf.Pair, error) {
	const wanted, pieceLength, shortest, searched = 32, 250, 30, 5000
	n := min(len(sequences)-1, 8)
	var chosen [][]seq.Symbol
	for k := range n {
		x := k * (len(sequences) - 1) / n
		for _, s := range sequences[x : x+2] {
			chosen = append(chosen, s[:min(len(s), searched)])
		}
	}
	match, err := longGapMatcher(ctx, model, chosen, parallel.Workers(threads, n))
	if err != nil {
		return nil, err
	}
	pieces := make([][]tkf.Pair, n)
	err = parallel.For(ctx, threads, n, func(worker, k int) error {
		matches, err := match(worker, nil, 2*k, 2*k+1)
		// Matches that are likelier than not never cross.
		sure := slices.DeleteFunc(matches, func(m msa.Match) bool { return m.Prob < 0.8 })
		for len(sure) > 0 && len(pieces[k]) < wanted/n {
			last, reach := sure[0], 0
			for reach+1 < len(sure) && max(last.I-sure[reach+1].I, last.J-sure[reach+1].J) < pieceLength {
				reach++
			}
			if first := sure[reach]; reach >= shortest {
				pieces[k] = append(pieces[k], tkf.Pair{X: chosen[2*k][first.I : last.I+1], Y: chosen[2*k+1][first.J : last.J+1], Time: 0.3})
			}
			sure = sure[reach+1:]
		}
		return err
	})
	return slices.Concat(pieces...), err
}
