package packer

import (
	"math"
	"slices"
)

// pattern is the contents of one Node.
type pattern struct {
	option int
	price  float64
	parts  []part
}

// part is some pods of the batch in a row of the program.
type part struct{ row, pods int }

// covering is the linear program that buys patterns, in any fraction, so that every pod has a place at the
// lowest price. It is solved by the revised simplex method, and goes on from its last solution when it gets more patterns.
type covering struct {
	patterns []*pattern
	// basis has one pattern for each row, and amounts how many Nodes of each are bought.
	basis   []*pattern
	amounts []float64
	inverse [][]float64
	// values are the dual solution: what one more pod of each row would cost.
	values []float64
	// perNode is added to the price of each pattern, to favour few Nodes.
	perNode float64
	// steps measures the work done.
	steps int
}

// surplus is the option of a pattern that stands for places left empty.
const surplus = -1

// newCovering starts from a Node for each pod. Singles has, for each row, a pattern with one of its pods.
func newCovering(singles []*pattern, pods []int) *covering {
	c := &covering{basis: singles, patterns: slices.Clone(singles)}
	for row, single := range singles {
		c.amounts, c.values = append(c.amounts, float64(pods[row])), append(c.values, single.price)
		c.inverse = append(c.inverse, make([]float64, len(singles)))
		c.inverse[row][row] = 1
		c.patterns = append(c.patterns, &pattern{option: surplus, parts: []part{{row, -1}}})
	}
	return c
}

// gain is how much more the pattern's pods are worth than it costs.
func (c *covering) gain(p *pattern) float64 {
	gain := -p.price
	if p.option != surplus {
		gain -= c.perNode
	}
	for _, x := range p.parts {
		gain += c.values[x.row] * float64(x.pods)
	}
	return gain
}

// chargePerNode adds to the price of every Node, and keeps the solution to go on from.
func (c *covering) chargePerNode(charge float64) {
	c.perNode += charge
	for i, p := range c.basis {
		if p.option == surplus {
			continue
		}
		for j, x := range c.inverse[i] {
			c.values[j] += charge * x
		}
	}
}

// solution says how many Nodes of each pattern to buy. Its price is the real one, without a charge per Node.
type solution struct {
	orders       []order
	nodes, price float64
}

type order struct {
	*pattern
	nodes float64
}

func (c *covering) solution() *solution {
	s := &solution{}
	for i, p := range c.basis {
		if p.option != surplus {
			s.orders, s.nodes, s.price = append(s.orders, order{p, c.amounts[i]}), s.nodes+c.amounts[i], s.price+p.price*c.amounts[i]
		}
	}
	return s
}

// solve improves the solution until no pattern gains, or until steps reaches the limit. Every solution on the way is valid.
func (c *covering) solve(limit int) {
	const epsilon = 1e-7
	direction := make([]float64, len(c.basis))
	for least := epsilon * slices.Max(c.values); c.steps < limit; {
		var entering *pattern
		gain := least
		for _, p := range c.patterns {
			if g := c.gain(p); g > gain {
				entering, gain = p, g
			}
		}
		c.steps += len(c.patterns) + len(c.basis)*len(c.basis)/16
		if entering == nil {
			return
		}
		leaving, amount := -1, math.Inf(1)
		for i, row := range c.inverse {
			direction[i] = 0
			for _, x := range entering.parts {
				direction[i] += row[x.row] * float64(x.pods)
			}
			if direction[i] > epsilon && c.amounts[i]/direction[i] < amount {
				leaving, amount = i, c.amounts[i]/direction[i]
			}
		}
		if leaving < 0 {
			return
		}
		pivot := c.inverse[leaving]
		for j := range pivot {
			pivot[j] /= direction[leaving]
			c.values[j] -= gain * pivot[j]
		}
		for i, row := range c.inverse {
			if factor := direction[i]; i != leaving && math.Abs(factor) > epsilon*epsilon {
				c.amounts[i] = max(c.amounts[i]-factor*amount, 0)
				for j, x := range pivot {
					row[j] -= factor * x
				}
			}
		}
		c.basis[leaving], c.amounts[leaving] = entering, amount
	}
}
