//! Dividing a rectangle in proportion to weights, into tiles that are close to square.

#[derive(Clone, Copy, Debug)]
pub(super) struct Rect {
    pub(super) x: f64,
    pub(super) y: f64,
    pub(super) width: f64,
    pub(super) height: f64,
}

impl Rect {
    pub(super) fn sized(width: f64, height: f64) -> Rect {
        Rect { x: 0.0, y: 0.0, width, height }
    }

    fn transposed(self) -> Rect {
        Rect { x: self.y, y: self.x, width: self.height, height: self.width }
    }
}

/// A tile for each weight. Weights are positive, and best given in descending order.
///
/// Tiles are stacked along the shorter side of what is still free, for as long as that makes the
/// thinnest of the stack less thin.
pub(super) fn tiles(mut weights: &[f64], mut free: Rect) -> Vec<Rect> {
    let mut tiles = Vec::new();
    while !weights.is_empty() {
        let is_tall = free.height > free.width;
        let upright = |rect: Rect| if is_tall { rect.transposed() } else { rect };
        let wide = upright(free);
        let all: f64 = weights.iter().sum();
        let stack = |count: usize| {
            let sum: f64 = weights[..count].iter().sum();
            let (width, mut y) = (wide.width * sum / all, wide.y);
            weights[..count].iter().map(move |weight| {
                let height = wide.height * weight / sum;
                y += height;
                Rect { x: wide.x, y: y - height, width, height }
            })
        };
        let thinness = |count| {
            let ratios = stack(count).map(|tile| tile.width / tile.height);
            ratios.map(|ratio| ratio.max(ratio.recip())).fold(0.0, f64::max)
        };
        let best = (1..weights.len()).find(|&count| thinness(count + 1) > thinness(count));
        let count = best.unwrap_or(weights.len());
        let used = stack(count).next().map_or(0.0, |tile| tile.width);
        tiles.extend(stack(count).map(upright));
        free = upright(Rect { x: wide.x + used, width: (wide.width - used).max(0.0), ..wide });
        weights = &weights[count..];
    }
    tiles
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded(64))]
        #[test]
        fn tiles_fill_the_rectangle_in_proportion(
            weights in proptest::collection::vec(1.0..1e4, 1..40),
            height in 1.0..300.0,
        ) {
            let tiles = tiles(&weights, Rect::sized(100.0, height));
            let scale = 100.0 * height / weights.iter().sum::<f64>();
            let overlap = |a: &Rect, b: &Rect| {
                let width = (a.x + a.width).min(b.x + b.width) - a.x.max(b.x);
                let height = (a.y + a.height).min(b.y + b.height) - a.y.max(b.y);
                width.max(0.0) * height.max(0.0)
            };
            prop_assert_eq!(tiles.len(), weights.len());
            for (at, (tile, weight)) in tiles.iter().zip(&weights).enumerate() {
                let inside = overlap(tile, &Rect::sized(100.0, height));
                prop_assert!((inside - weight * scale).abs() < 1e-6);
                prop_assert!(tiles[..at].iter().all(|other| overlap(tile, other) < 1e-6));
            }
        }
    }
}
