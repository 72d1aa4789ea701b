package optimize_test

import (
	"math"
	"math/cmplx"
	"testing"

	"github.com/ramus-phylo/ramus/internal/testenv"
	"github.com/ramus-phylo/ramus/optimize"
)

// problem is a test function. The standard ones are from Moré, Garbow and
// Hillstrom (1981), ACM TOMS 7:17–41; the others are not finite everywhere.
type problem struct {
	Name     string
	Standard bool
	Start    []float64
	AtStart  float64
	Minima   []float64
}

func problems(tb testing.TB) []problem { return testenv.JSON[[]problem](tb, "testdata/problems.json") }

func (p problem) solvedBy(f float64) bool {
	for _, m := range p.Minima {
		if math.Abs(f-m) <= 1e-8*max(1, math.Abs(m)) {
			return true
		}
	}
	return false
}

type num = complex128

// exact differentiates a formula by the complex step, which has no rounding error.
func exact(formula func(x []num) num) optimize.Func {
	return func(grad, x []float64) float64 {
		const step = 1e-100
		z := make([]num, len(x))
		for i, v := range x {
			z[i] = complex(v, 0)
		}
		for i := range grad {
			z[i] = complex(x[i], step)
			grad[i] = imag(formula(z)) / step
			z[i] = complex(x[i], 0)
		}
		return real(formula(z))
	}
}

func sq(terms ...num) (s num) {
	for _, r := range terms {
		s += r * r
	}
	return s
}

// sum adds term(i) for i = 1 ... n, with i given as an index from 0 and as a number.
func sum(n int, term func(k int, i num) num) (s num) {
	for k := range n {
		s += term(k, complex(float64(k+1), 0))
	}
	return s
}

func root(x float64) num { return complex(math.Sqrt(x), 0) }

func banana(x []num) num { return sq(10*(x[1]-x[0]*x[0]), 1-x[0]) }

var exp = cmplx.Exp

var formulas = map[string]func(x []num) num{
	"rosenbrock": banana,
	"freudenstein_roth": func(x []num) num {
		return sq(x[0]-13+((5-x[1])*x[1]-2)*x[1], x[0]-29+((x[1]+1)*x[1]-14)*x[1])
	},
	"powell_badly_scaled": func(x []num) num { return sq(1e4*x[0]*x[1]-1, exp(-x[0])+exp(-x[1])-1.0001) },
	"brown_badly_scaled":  func(x []num) num { return sq(x[0]-1e6, x[1]-2e-6, x[0]*x[1]-2) },
	"beale": func(x []num) num {
		return sq(1.5-x[0]*(1-x[1]), 2.25-x[0]*(1-x[1]*x[1]), 2.625-x[0]*(1-x[1]*x[1]*x[1]))
	},
	"jennrich_sampson": func(x []num) num {
		return sum(10, func(_ int, i num) num { return sq(2 + 2*i - exp(i*x[0]) - exp(i*x[1])) })
	},
	"helical_valley": func(x []num) num {
		r := x[1] / x[0]
		turn := complex(math.Atan(real(r)), imag(r)/(1+real(r)*real(r))) / (2 * math.Pi)
		if real(x[0]) < 0 {
			turn += 0.5
		}
		return sq(10*(x[2]-10*turn), 10*(cmplx.Sqrt(sq(x[0], x[1]))-1), x[2])
	},
	"box_3d": func(x []num) num {
		return sum(10, func(_ int, i num) num { return sq(exp(-i/10*x[0]) - exp(-i/10*x[1]) - x[2]*(exp(-i/10)-exp(-i))) })
	},
	"powell_singular": func(x []num) num {
		return sq(x[0]+10*x[1], root(5)*(x[2]-x[3]), sq(x[1]-2*x[2]), root(10)*sq(x[0]-x[3]))
	},
	"wood": func(x []num) num {
		return banana(x) + sq(root(90)*(x[3]-x[2]*x[2]), 1-x[2], root(10)*(x[1]+x[3]-2), (x[1]-x[3])/root(10))
	},
	"brown_dennis": func(x []num) num {
		return sum(20, func(_ int, i num) num {
			t := i / 5
			return sq(sq(x[0]+t*x[1]-exp(t), x[2]+x[3]*cmplx.Sin(t)-cmplx.Cos(t)))
		})
	},
	"biggs_exp6": func(x []num) num {
		return sum(13, func(_ int, i num) num {
			t := i / 10
			return sq(x[2]*exp(-t*x[0]) - x[3]*exp(-t*x[1]) + x[5]*exp(-t*x[4]) - exp(-t) + 5*exp(-10*t) - 3*exp(-4*t))
		})
	},
	"watson_6": func(x []num) num {
		return sq(x[0], x[1]-x[0]*x[0]-1) + sum(29, func(_ int, i num) num {
			var value, slope num
			for j := 5; j >= 0; j-- {
				value, slope = value*i/29+x[j], slope*i/29+value
			}
			return sq(slope - value*value - 1)
		})
	},
	"ext_rosenbrock_10": func(x []num) num { return sum(5, func(k int, _ num) num { return banana(x[2*k:]) }) },
	"penalty_1_10": func(x []num) num {
		return sum(10, func(k int, _ num) num { return 1e-5 * sq(x[k]-1) }) + sq(sq(x...)-0.25)
	},
	"variably_dim_10": func(x []num) num {
		r := sum(10, func(k int, i num) num { return i * (x[k] - 1) })
		return sum(10, func(k int, _ num) num { return sq(x[k] - 1) }) + sq(r, r*r)
	},
	"trigonometric_10": func(x []num) num {
		r := 10 - sum(10, func(k int, _ num) num { return cmplx.Cos(x[k]) })
		return sum(10, func(k int, i num) num { return sq(r + i*(1-cmplx.Cos(x[k])) - cmplx.Sin(x[k])) })
	},
	"log_barrier": func(x []num) num {
		return sum(5, func(k int, i num) num { return 100*i*x[k] - logOrNaN(x[k]) })
	},
	"disc_barrier": func(x []num) num { return banana(x) - 0.001*logOrNaN(1-sq(x...)) },
	"overflow": func(x []num) num {
		return exp(100*sq(x[0])) + exp(400*sq(x[1])) + exp(1000*sq(x[0]+x[1]))
	},
	"walled_rosenbrock": func(x []num) num {
		if max(math.Abs(real(x[0])), math.Abs(real(x[1]))) > 1.25 {
			return cmplx.NaN()
		}
		return banana(x)
	},
}

func logOrNaN(x num) num {
	if real(x) <= 0 {
		return cmplx.NaN()
	}
	return cmplx.Log(x)
}

// rosenbrock is the extended Rosenbrock function. It does not allocate.
func rosenbrock(grad, x []float64) float64 {
	f := 0.0
	for i := 0; i < len(x); i += 2 {
		a, b := 10*(x[i+1]-x[i]*x[i]), 1-x[i]
		f += a*a + b*b
		grad[i], grad[i+1] = -40*a*x[i]-2*b, 20*a
	}
	return f
}

// curve makes a Func of one variable from its value and derivative.
func curve(f func(x float64) (value, slope float64)) optimize.Func {
	return func(grad, x []float64) (value float64) {
		value, grad[0] = f(x[0])
		return value
	}
}
