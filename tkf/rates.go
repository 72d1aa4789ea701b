package tkf

import (
	"fmt"
	"math"
)

// Rates are the parameters of the insertion and deletion process.
type Rates struct {
	Lambda float64 `json:"lambda"` // insertions per link per unit time, above 0
	Mu     float64 `json:"mu"`     // deletions per link per unit time, above Lambda
	R      float64 `json:"r"`      // chance that a fragment goes on, in [0, 1); 0 is TKF91
}

// RatesForLength returns the rates with the given μ and r under which
// sequences have the given mean length.
func RatesForLength(mu, r, meanLength float64) Rates {
	links := meanLength * (1 - r)
	return Rates{Lambda: mu * links / (1 + links), Mu: mu, R: r}
}

// Validate returns an error unless 0 < λ < μ and 0 ≤ r < 1, which is when the
// process has an equilibrium.
func (r Rates) Validate() error {
	if err := r.validateRanges(); err != nil {
		return err
	}
	if r.Lambda >= r.Mu {
		return fmt.Errorf("tkf: lambda %g must be below mu %g, or sequences grow without end", r.Lambda, r.Mu)
	}
	return nil
}

func (r Rates) validateRanges() error {
	switch {
	case !(r.Lambda > 0) || math.IsInf(r.Lambda, 0):
		return fmt.Errorf("tkf: lambda %g must be positive and finite", r.Lambda)
	case !(r.Mu > 0) || math.IsInf(r.Mu, 0):
		return fmt.Errorf("tkf: mu %g must be positive and finite", r.Mu)
	case !(0 <= r.R && r.R < 1):
		return fmt.Errorf("tkf: r %g must be at least 0 and below 1", r.R)
	}
	return nil
}

// MeanLength returns κ/((1−κ)(1−r)), the mean number of residues at
// equilibrium, where κ = λ/μ. The rates must be valid.
func (r Rates) MeanLength() float64 {
	return r.Lambda / ((r.Mu - r.Lambda) * (1 - r.R))
}

// LogLength returns the log probability that a sequence at equilibrium has n
// residues: 1−κ for none, and otherwise κ·pⁿ⁻¹·(1−r)(1−κ), where
// p = r + (1−r)κ. The rates must be valid.
func (r Rates) LogLength(n int) float64 {
	kappa, notKappa := r.kappa()
	switch {
	case n < 0:
		return math.Inf(-1)
	case n == 0:
		return math.Log(notKappa)
	}
	stop := (1 - r.R) * notKappa
	logGoOn := math.Log1p(-stop)
	if stop > 0.5 {
		logGoOn = math.Log(r.R + (1-r.R)*kappa)
	}
	return math.Log(kappa*stop) + float64(n-1)*logGoOn
}

// kappa returns λ/μ and its complement, which is too small in real data to be
// had by subtracting from 1.
func (r Rates) kappa() (kappa, notKappa float64) {
	return r.Lambda / r.Mu, (r.Mu - r.Lambda) / r.Mu
}
