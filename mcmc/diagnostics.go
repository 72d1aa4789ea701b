package mcmc

import (
	"cmp"
	"math"
	"math/bits"
	"slices"

	"gonum.org/v1/gonum/dsp/fourier"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
)

// ESS returns the effective sample size of the mean of one quantity over one or
// more chains: the number of draws divided by 1 + 2Σρ_t, and at most that number.
// The autocorrelations ρ_t count disagreement between chains (Vehtari et al.
// 2021), and their sum is cut by Geyer's (1992) initial monotone sequence.
//
// Chains are cut to the length of the shortest. The result is 0 for fewer than 4
// draws a chain, a constant, or values that are not finite.
func ESS(chains ...[]float64) float64 {
	length := shortest(chains)
	if length < 4 {
		return 0
	}
	// Times can be so small that their squares vanish.
	largest := 0.0
	for _, c := range chains {
		largest = max(largest, floats.Norm(c[:length], math.Inf(1)))
	}
	a := autocovariance{centered: make([][]float64, len(chains))}
	means := make([]float64, len(chains))
	for i, c := range chains {
		x := floats.ScaleTo(make([]float64, length), 1/largest, c[:length])
		means[i] = stat.Mean(x, nil)
		floats.AddConst(-means[i], x)
		a.centered[i] = x
	}
	between := 0.0
	if len(chains) > 1 {
		between = stat.Variance(means, nil)
	}
	total := a.at(0) + between
	if !(total > 1e-26) {
		return 0
	}
	time, pair := -1.0, math.Inf(1)
	for lag := 0; lag+1 < length; lag += 2 {
		if pair = min(pair, (a.at(lag)+a.at(lag+1)+2*between)/total); pair <= 0 {
			break
		}
		time += 2 * pair
	}
	return float64(length*len(chains)) / max(time, 1)
}

func shortest(chains [][]float64) int {
	if len(chains) == 0 {
		return 0
	}
	return len(slices.MinFunc(chains, func(a, b []float64) int { return cmp.Compare(len(a), len(b)) }))
}

// An autocovariance gives the mean over chains at any lag: by plain sums at the
// few lags that a good chain needs, and from one FFT beyond.
type autocovariance struct {
	centered [][]float64
	all      []float64
}

const directLags = 400

func (a *autocovariance) at(lag int) float64 {
	length := len(a.centered[0])
	sum := 0.0
	if lag < directLags {
		for _, x := range a.centered {
			sum += floats.Dot(x[lag:], x[:length-lag])
		}
	} else {
		if a.all == nil {
			a.transform(length)
		}
		sum = a.all[lag]
	}
	return sum / float64(length*len(a.centered))
}

func (a *autocovariance) transform(length int) {
	padded := make([]float64, 2<<bits.Len(uint(length-1)))
	fft := fourier.NewFFT(len(padded))
	spectrum := make([]complex128, len(padded)/2+1)
	for _, x := range a.centered {
		copy(padded, x)
		for i, c := range fft.Coefficients(nil, padded) {
			spectrum[i] += complex((real(c)*real(c)+imag(c)*imag(c))/float64(len(padded)), 0)
		}
	}
	a.all = fft.Sequence(padded, spectrum)
}

// RHat returns the rank-normalized split R-hat of Vehtari et al. (2021): the
// greater of that of the values and that of their distances from the median. It
// is near 1 if the halves of all chains agree in location and in spread.
//
// Chains are cut to the length of the shortest. The result is +Inf for fewer than
// 4 draws a chain, or a constant.
func RHat(chains ...[]float64) float64 { return new(ranker).rhat(halves(chains)) }

// halves splits each chain in two, leaving out the middle of an odd one.
func halves(chains [][]float64) [][]float64 {
	length := shortest(chains)
	var split [][]float64
	for _, c := range chains {
		split = append(split, c[:length/2], c[length-length/2:length])
	}
	return split
}

// A ranker keeps the memory and the normal scores of R-hat between quantities.
type ranker struct {
	sorted, folded []observation
	scores         []float64 // by twice the rank from 0, as ties share a mean rank
}

type observation struct {
	value float64
	chain int
}

func (r *ranker) rhat(chains [][]float64) float64 {
	if shortest(chains) < 2 {
		return math.Inf(1)
	}
	r.sorted = r.sorted[:0]
	for chain, values := range chains {
		for _, x := range values {
			r.sorted = append(r.sorted, observation{x, chain})
		}
	}
	slices.SortFunc(r.sorted, func(a, b observation) int { return cmp.Compare(a.value, b.value) })
	r.fold()
	bulk := r.reduction(r.sorted, len(chains))
	if math.IsNaN(bulk) {
		return math.Inf(1)
	}
	if tail := r.reduction(r.folded, len(chains)); tail > bulk {
		return tail
	}
	return bulk
}

// fold sorts the distances from the median, by merging outwards from it.
func (r *ranker) fold() {
	s := r.sorted
	lo, hi := len(s)/2-1, len(s)/2
	median := (s[lo].value + s[hi].value) / 2
	r.folded = r.folded[:0]
	for range s {
		if hi == len(s) || lo >= 0 && median-s[lo].value < s[hi].value-median {
			r.folded = append(r.folded, observation{median - s[lo].value, s[lo].chain})
			lo--
		} else {
			r.folded = append(r.folded, observation{s[hi].value - median, s[hi].chain})
			hi++
		}
	}
}

// reduction is Gelman and Rubin's statistic on the normal scores of sorted draws.
func (r *ranker) reduction(sorted []observation, chains int) float64 {
	total := len(sorted)
	if len(r.scores) != 2*total {
		r.scores = make([]float64, 2*total)
		for i := range r.scores {
			p := (float64(i)/2 + 1 - 0.375) / (float64(total) + 0.25)
			r.scores[i] = math.Sqrt2 * math.Erfinv(2*p-1)
		}
	}
	length := float64(total / chains)
	means, squares := make([]float64, chains), 0.0
	for lo := 0; lo < total; {
		hi := lo + 1
		for hi < total && sorted[hi].value == sorted[lo].value {
			hi++
		}
		for z := r.scores[lo+hi-1]; lo < hi; lo++ {
			means[sorted[lo].chain] += z / length
			squares += z * z
		}
	}
	within := max(squares-length*floats.Dot(means, means), 0) / float64(total-chains)
	return math.Sqrt((length-1)/length + stat.Variance(means, nil)/within)
}
