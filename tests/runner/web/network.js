// Runs before the page does. It records the server's answers, and can hold them back.

const realFetch = fetch;
const gates = new Map();

window.network = {
  answers: [],
  mostDelay: 0,
  /** Hold back the next answer to this request. */
  hold(name) {
    gates.set(name, { reached: Promise.withResolvers(), opened: Promise.withResolvers() });
  },
  reached: (name) => gates.get(name).reached.promise,
  /** Resolves once the page has the answer, and has had its turn to use it. */
  release(name) {
    gates.get(name).opened.resolve();
    return new Promise((resolve) => setTimeout(resolve));
  },
};

const delay = () => new Promise((done) => setTimeout(done, Math.random() * network.mostDelay));

window.fetch = async (address, options) => {
  const gate = gates.get(address.replace("api/", ""));
  const held = gate && !gate.taken && (gate.taken = true);
  await delay();
  const response = await realFetch(address, options);
  const text = await response.text();
  network.answers.push(text);
  await delay();
  if (held) {
    gate.reached.resolve();
    await gate.opened.promise;
  }
  return Object.assign(response, { json: async () => JSON.parse(text) });
};
