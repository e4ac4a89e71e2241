import { describe, expect, test } from 'vitest';
import { toHtml } from '../../../review/formats/html.ts';
import { buildReport } from '../../../review/model/build.ts';
import { useChromium } from '../../support/chromium.ts';
import { AS_SHOWN, HOSTILE_NAMES, hostileSample } from '../../support/hostile-names.ts';
import { manifest } from '../../support/offline.ts';
import { binding, Sample } from '../../support/sample-cluster.ts';
import { largeFleet, smallFleet } from '../../support/sample-fleets.ts';
import { eventually } from '../../support/wait.ts';

const open = useChromium();
const small = buildReport(smallFleet().inventory(), {});
const pageOf = (sample: Sample, scope = {}) => open(toHtml(buildReport(sample.inventory(), scope)));
const fitsTheWindow = (page) => page.evaluate(() => document.documentElement.scrollWidth <= innerWidth);

/** Every grant that the matrix draws, as `subject namespace role`. */
const drawnGrants = (page) =>
  page.locator('.matrix .grant').evaluateAll((grants) =>
    grants.map((grant) => {
      const cell = grant.closest('td');
      const column = cell.closest('table').rows[0].cells[cell.cellIndex].querySelector('button');
      const subject = cell.parentElement.querySelector('button').textContent;
      return `${subject} ${column.title.replace('Search for ', '')} ${grant.firstChild.textContent}`;
    }),
  );

/** The lowest contrast between any text and what is behind it, as WCAG measures it. */
function lowestContrast() {
  const canvas = new OffscreenCanvas(1, 1).getContext('2d', { willReadFrequently: true });
  const luminance = (colours) => {
    for (const colour of colours) {
      canvas.fillStyle = colour;
      canvas.fillRect(0, 0, 1, 1);
    }
    const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((value) => ((value / 255 + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const behind = (element) =>
    element ? [...behind(element.parentElement), getComputedStyle(element).backgroundColor] : [];
  const written = [...document.querySelectorAll('body :not(script, noscript, svg *)')].filter((element) =>
    [...element.childNodes].some((node) => node.nodeType === Node.TEXT_NODE),
  );
  const ratios = written.map((element) => luminance([getComputedStyle(element).color]) / luminance(behind(element)));
  return Math.min(...ratios.map((ratio) => Math.max(ratio, 1 / ratio)));
}

describe('the page for five environments', () => {
  test('opens with what needs action, and draws every grant, path and revocation of the report', async () => {
    const page = await open(toHtml(small));
    expect(await page.locator('h1').innerText()).toMatch(/^2 things need action/);
    expect(await page.locator('.masthead .facts').innerText()).toContain(small.cluster);
    expect(await page.locator('section h3').first().innerText()).toBe('Locked out, but still gets in');
    const granted = small.access.filter(({ namespace }) => namespace);
    expect((await drawnGrants(page)).sort()).toEqual(
      granted.map(({ subject, namespace, role }) => `${Object.values(subject)} ${namespace} ${role}`).sort(),
    );
    expect(await page.locator('.everywhere').innerText()).toMatch(/cluster-admin.*not Berth.*platform-admins/s);
    expect(await page.locator('.band').count()).toBe(small.network.length);
    expect(await page.locator('.band.shut title').textContent()).toMatch(
      /^storefront-staging to payments-checkout-dev/,
    );
    expect(await page.locator('.timeline circle').count()).toBe(small.revocations.length);
  });

  test('is searched and explored with the keyboard alone', async () => {
    const page = await open(toHtml(small));
    await page.keyboard.type('/ONCALL developer');
    await eventually(async () =>
      expect(await drawnGrants(page)).toEqual(['oncall@example.com payments-checkout-prod developer']),
    );
    expect(await page.locator('#network').innerText()).toContain('Nothing matches.');

    await page.keyboard.press('Escape');
    expect(await page.getByRole('status').innerText()).toBe('');
    const focused = () => page.evaluate(() => document.activeElement.textContent);
    await eventually(
      async () => {
        await page.keyboard.press('Tab');
        return (await focused()).startsWith('ingress-nginx');
      },
      { interval: 0 },
    );
    expect(await page.locator('.band.lit').count()).toBe(2);
    await page.keyboard.press('Enter');
    expect(await page.getByRole('searchbox').inputValue()).toBe('ingress-nginx');
    expect(await page.locator('.band').count()).toBe(2);
  });

  test('is legible in light and in dark, and fits a phone', async () => {
    const page = await open(toHtml(small));
    const backgrounds = new Set();
    for (const colorScheme of ['light', 'dark'] as const) {
      await page.emulateMedia({ colorScheme });
      backgrounds.add(await page.evaluate(() => getComputedStyle(document.body).backgroundColor));
      expect(await page.evaluate(lowestContrast), colorScheme).toBeGreaterThanOrEqual(4.5);
    }
    expect(backgrounds.size).toBe(2);
    await page.setViewportSize({ width: 380, height: 800 });
    expect(await fitsTheWindow(page)).toBe(true);
  });

  test('prints on white, with everything unfolded and a line to sign', async () => {
    const page = await open(toHtml(small), { colorScheme: 'dark' });
    const rows = page.locator('#access .sheet tbody tr');
    expect(await rows.count()).toBe(0);
    await page.evaluate(() =>
      addEventListener('beforeprint', () => {
        document.body.dataset.printed = String(document.querySelectorAll('#access .sheet tbody tr').length);
      }),
    );
    await page.pdf();
    expect(await page.locator('body').getAttribute('data-printed')).toBe(String(small.access.length));
    await page.emulateMedia({ media: 'print' });
    expect(await page.evaluate(() => getComputedStyle(document.body).backgroundColor)).toBe('rgb(255, 255, 255)');
    expect(await page.evaluate(lowestContrast)).toBeGreaterThanOrEqual(4.5);
    expect(await page.getByText('Signature').isVisible()).toBe(true);
  });
});

test('a hostile name stays text in every part of the page', async () => {
  const page = await pageOf(hostileSample());
  await page.evaluate(() => dispatchEvent(new Event('beforeprint')));
  for (const section of ['attention', 'access', 'revocations', 'lockouts']) {
    const shown = await page.locator(`#${section}`).innerText();
    for (const name of AS_SHOWN) expect(shown, section).toContain(name);
  }
  await page.getByRole('button', { name: HOSTILE_NAMES[3] }).click();
  expect(await page.getByRole('status').innerText()).toContain(HOSTILE_NAMES[3]);
  expect([await page.locator('img').count(), await page.locator('script').count()]).toEqual([0, 2]);
});

test('its content security policy would stop markup that got in anyway', async () => {
  const page = await open(toHtml(small).replace('<body>', '<body><script>document.title = "ran"</script>'));
  expect(await page.title()).toMatch(/^Access review/);
  expect(page.faults.splice(0)).toEqual([expect.stringContaining('Content Security Policy')]);
});

test('a marked grant shows in a matrix that has too many rows to show at once', async () => {
  const access = Array.from({ length: 30 }, (_, n) => ({ user: `ana${n}`, role: 'viewer' }));
  const sample = new Sample().team('shop').environment('shop/dev', { access });
  const page = await pageOf(sample.add(binding('shop-dev/hotfix', 'berth:viewer', [{ user: 'zed' }])));
  expect((await drawnGrants(page))[0]).toBe('zed shop-dev berth:viewer');
});

test('an empty cluster, and a person without access, each get a page that says so', async () => {
  expect(await (await pageOf(new Sample())).locator('h1').innerText()).toBe('Nothing needs attention');
  const page = await pageOf(smallFleet(), { user: 'nobody' });
  expect(await page.locator('.preface').innerText()).toContain('No binding and no Revocation names the user nobody');
});

test('the page for 1,000 environments draws a small part of them, and search reaches the rest', async () => {
  const report = buildReport(largeFleet(1000).inventory(), {});
  const html = toHtml(report);
  const page = await open(html);
  expect(html.length).toBeLessThan(3_000_000);
  expect(await page.locator('.fleet i').count()).toBe(report.namespaces.length);
  expect(await page.locator('body *').count()).toBeLessThan(4000);
  expect(await page.locator('.box').count()).toBeLessThan(30);
  expect(await page.locator('.matrix').first().locator('.foreign').count()).toBe(1);
  expect(await fitsTheWindow(page)).toBe(true);

  await page.locator('#revocations .more').click();
  expect(await page.locator('#revocations tbody tr').count()).toBe(40);
  await page.getByRole('button', { name: 'data-core', exact: true }).click();
  expect(await drawnGrants(page)).toHaveLength(report.access.filter(({ team }) => team === 'data-core').length);
  await page.getByRole('searchbox').fill('former999@');
  await eventually(async () =>
    expect(await page.locator('#revocations tbody tr').allInnerTexts()).toEqual([
      expect.stringContaining('search-ops-app19'),
    ]),
  );
});

describe('as a reviewer uses it', () => {
  const LEAVER = { user: 'leaver@example.com' };
  /** A locked-out person whose group gets into all of 30 environments. */
  function leaky() {
    const sample = new Sample()
      .team('shop')
      .add(manifest('Lockout', 'leaver', { subject: LEAVER, groups: ['shop-devs'] }));
    for (let n = 0; n < 30; n++)
      sample.environment(`shop/app${n}`, { access: [{ group: 'shop-devs', role: 'developer' }] });
    return sample;
  }
  const searched = async (page, query: string) => {
    await page.getByRole('searchbox').fill(query);
    await eventually(async () => expect(await page.getByRole('status').innerText()).toContain(query));
  };

  test('every namespace that a locked-out person enters is marked, listed and found by their name', async () => {
    const page = await pageOf(leaky());
    expect(await page.locator('.fleet i.high').count()).toBe(30);
    while (await page.locator('.concern .more').first().isVisible())
      await page.locator('.concern .more').first().click();
    expect(await page.locator('.concern').first().locator('li').count()).toBe(30);
    await searched(page, LEAVER.user);
    expect(await page.locator('#access summary .tally').innerText()).toBe('30');
  });

  test("search knows tiers and levels, and a namespace's findings, exceptions and cluster-wide access", async () => {
    const page = await open(toHtml(small));
    expect(await page.locator('.figures div', { hasText: 'Grants' }).locator('dd').innerText()).toBe(
      await page.locator('#access summary .tally').innerText(),
    );
    await searched(page, 'production write');
    expect(await drawnGrants(page)).toContain('oncall@example.com payments-checkout-prod developer');
    expect((await drawnGrants(page)).join()).not.toMatch(/viewer|checkout-dev/);
    await searched(page, 'payments-checkout-prod');
    expect(await page.locator('#exceptions').innerText()).toContain('checkout-incident');
    expect(await page.locator('.everywhere').innerText()).toContain('platform-admins');
    await searched(page, 'storefront-web');
    expect(await page.locator('#findings').innerText()).toContain('production-write-access');
  });

  test('Back undoes a search, and returns to the same place with the same focus', async () => {
    const page = await open(toHtml(small));
    await page.getByRole('button', { name: 'storefront-devs' }).first().focus();
    const place = () => page.evaluate(() => [scrollY, document.activeElement.textContent.slice(0, 15)]);
    const before = await place();
    await page.keyboard.press('Enter');
    expect([
      await page.getByRole('searchbox').inputValue(),
      await page.evaluate(() => document.activeElement.id),
    ]).toEqual(['storefront-devs', 'access']);
    await page.goBack();
    await eventually(async () =>
      expect([await page.getByRole('searchbox').inputValue(), await place()]).toEqual(['', before]),
    );
    expect(before[0]).toBeGreaterThan(0);
  });

  test('at 390 px nothing scrolls sideways, the words are explained, and a one-sided path names its closed end', async () => {
    const page = await open(toHtml(small), { viewport: { width: 390, height: 800 } });
    expect(
      await page
        .locator('main .scroll')
        .evaluateAll((all) => all.filter((one) => one.scrollWidth > one.clientWidth).length),
    ).toBe(0);
    expect(await page.locator('#revocations .glossary').innerText()).toContain('GroupsUnchecked: out by name');
    expect(
      await page.locator('#network tr', { hasText: 'one-sided' }).locator('[data-column="Closed at"]').innerText(),
    ).toBe('payments-checkout-dev');
    expect(await page.locator('#containment').innerText()).toContain('storefront-staging');
  });

  test('a printout has every row, and its line to sign says of whom, where and when', async () => {
    const sample = largeFleet(120).add(
      binding('system:dns', 'view', [{ user: 'system:dns' }], {
        labels: { 'kubernetes.io/bootstrapping': 'rbac-defaults' },
      }),
    );
    const report = buildReport(sample.inventory(), {});
    const page = await open(toHtml(report));
    await page.evaluate(() => dispatchEvent(new Event('beforeprint')));
    const rows = (section: string) => page.locator(`#${section} .sheet tbody tr`).count();
    expect([await rows('access'), await rows('fields'), await page.locator('.more').count()]).toEqual([
      report.access.length,
      report.fields.length,
      0,
    ]);

    const personal = await pageOf(smallFleet(), LEAVER);
    await personal.emulateMedia({ media: 'print' });
    expect(await personal.locator('.signature').innerText()).toMatch(
      /kubernetes\.example\.com, .* UTC, user leaver@example\.com.*Signature/s,
    );
  });
});
